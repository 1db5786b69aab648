# shellcheck shell=bash
# The Debian packages that optest needs, and how the other scripts get them.

# shellcheck disable=SC2034  # Each list is used by the script that sources this file.
readonly BUILD_PACKAGES=(
  g++ cmake ninja-build ccache pkg-config protobuf-compiler libprotobuf-dev libgtest-dev
  libgmock-dev libhdf5-dev libfmt-dev libcli11-dev libhwy-dev libsleef-dev
  nlohmann-json3-dev libzip-dev libdlpack-dev libpugixml-dev libutfcpp-dev libxxhash-dev
  libboost-dev
)
# shellcheck disable=SC2034
readonly TEST_PACKAGES=(
  python3 python3-venv time libdnnl-dev ocl-icd-opencl-dev opencl-clhpp-headers pocl-opencl-icd
  chromium openmpi-bin
)
# shellcheck disable=SC2034
readonly LINT_PACKAGES=(git clang-format-22 clang-tidy-22 shellcheck)

# Installs those of the named packages that are missing. Off Debian, it only prints them.
ensure_packages() {
  if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    echo "This system has no apt. If the build fails, install its equivalents of: $*" >&2
    return 0
  fi
  local installed package missing=() sudo=()
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "$package installed" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "error: there is no sudo; as root, run: apt-get install ${missing[*]}" >&2
      return 2
    fi
    sudo=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq >&2 &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-remove --no-install-recommends "${missing[@]}" >&2
}
