# shellcheck shell=bash
# conda-forge's compiler and libraries, for a system whose own won't do.

# Against glibc 2.28, what is built runs on every distribution since 2018.
# shellcheck disable=SC2034  # Each list is used by the script that sources this file.
readonly CONDA_BUILD_PACKAGES=(
  gcc gxx conda-gcc-specs binutils "sysroot_linux-$(uname -m | sed s/x86_64/64/)=2.28" cmake ninja
  ccache pkg-config libprotobuf gtest gmock hdf5 fmt cli11 libhwy sleef nlohmann_json libzip zlib
  dlpack pugixml utfcpp xxhash libboost-headers
)
# shellcheck disable=SC2034
readonly CONDA_TEST_PACKAGES=(time onednn ocl-icd clhpp pocl-cpu openmpi)

# Prints the program that makes environments, or fails. A shell that has activated one knows it
# as a function, which a script doesn't inherit, and by these variables.
conda_program() {
  local name
  for name in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    type -P "$name" && return 0
  done
  return 1
}

# Adds PACKAGES to the environment in the folder PREFIX, which it makes if need be.
conda_install() {
  local prefix=$1 program verb=create
  shift
  if ! program=$(conda_program); then
    echo "error: there is no micromamba, mamba or conda on the PATH" >&2
    return 2
  fi
  [[ ! -f $prefix/conda-meta/history ]] || verb=install
  "$program" "$verb" -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2
}

# The same, but quick when an earlier call has asked for them all.
ensure_conda_packages() {
  local prefix=$1 asked=$1/.asked-for
  shift
  [[ -f $asked ]] && ! printf '%s\n' "$@" | grep -qvxFf "$asked" && return 0
  echo "Installing from conda-forge into $prefix: $*" >&2
  conda_install "$prefix" "$@" && printf '%s\n' "$@" >>"$asked"
}

# Lets this shell build with the environment in PREFIX. An active one's flags would mix two.
use_conda() {
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS
  export PATH=$1/bin:$PATH CC=$1/bin/gcc CXX=$1/bin/g++ CMAKE_PREFIX_PATH=$1
}
