# shellcheck shell=bash
# Chooses where the compiler and the libraries come from, gets them, and builds in ROOT/build.
# docs/installing.md describes the choice.

# shellcheck source=tools/setup/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"
# shellcheck source=tools/setup/conda.sh
source "$(dirname "${BASH_SOURCE[0]}")/conda.sh"

# Prints apt, conda or system, for the build in FOLDER, whose source was LAST, and which needs these
# Debian PACKAGES.
choose_source() {
  local folder=$1 last=$2
  shift 2
  if [[ -n ${OPTEST_PACKAGES:-} ]]; then
    echo "$OPTEST_PACKAGES"
  elif [[ $last == conda || ($last == system && -x $folder/bin/run-op-test) ]]; then
    echo "$last"
  elif apt_will_do "$@"; then
    echo apt
  elif conda_program >/dev/null; then
    echo conda
  else
    echo system
  fi
}

# Gets what ROOT needs for its `program` or for its `tests`, and sets this shell up to use it.
ensure_tools() {
  local folder=$1/build debian=("${BUILD_PACKAGES[@]}") conda=("${CONDA_BUILD_PACKAGES[@]}")
  local prefix=${OPTEST_CONDA_PREFIX:-$1/build/conda} last=
  if [[ $2 == tests ]]; then
    debian+=("${TEST_PACKAGES[@]}")
    conda+=("${CONDA_TEST_PACKAGES[@]}")
  fi
  [[ ! -f $folder/package-source ]] || last=$(<"$folder/package-source")
  package_source=$(choose_source "$folder" "$last" "${debian[@]}")
  case $package_source in
    apt) ensure_packages "${debian[@]}" || return 2 ;;
    conda)
      ensure_conda_packages "$prefix" "${conda[@]}" || return 2
      use_conda "$prefix"
      ;;
    system) ;;
    *)
      echo "error: OPTEST_PACKAGES is '$package_source'; it takes apt, conda or system" >&2
      return 2
      ;;
  esac

  [[ $last != "$package_source" ]] || return 0
  # CMake remembers the compiler and the libraries that it found.
  if [[ $last == conda || $package_source == conda ]]; then
    rm -rf "$folder"/{CMakeCache.txt,CMakeFiles,build.ninja}
  fi
  mkdir -p "$folder" && echo "$package_source" >"$folder/package-source"
}

# Ends a build that failed. If nothing was installed for it, that is the likely cause.
build_failed() {
  [[ $package_source == system ]] || exit 2
  cat >&2 <<TEXT

error: optest doesn't build with what this system has. Do one of these, and run this again:
- Put micromamba or conda on the PATH. The rest then comes from conda-forge, without root's rights.
- On Debian 12 or later, as root: apt-get install ${BUILD_PACKAGES[*]}
- Elsewhere, install the equivalents of those, with at least: $(oldest_versions)
TEXT
  exit 2
}

# Configures ROOT/build, with any further arguments for CMake.
configure() {
  cmake -S "$1" -B "$1/build" -G Ninja --log-level=WARNING "${@:2}" >&2 || build_failed
}

# Builds a TARGET of ROOT. It shows its progress, and says nothing if there is nothing to do.
build() {
  if [[ -t 2 ]]; then
    cmake --build "$1/build" --target "$2" >&2 || build_failed
  else
    cmake --build "$1/build" --target "$2" 2>&1 |
      sed -u '/Re-checking globbed directories/d; /^ninja: no work to do/d' >&2 || build_failed
  fi
}
