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
  openmpi-bin
)
# shellcheck disable=SC2034
readonly LINT_PACKAGES=(git clang-format-22 clang-tidy-22 shellcheck)

# Debian 12's versions, of the packages where an older one is not known to work; and CMake 3.22.
declare -rA OLDEST_VERSION=(
  [g++]=12 [cmake]=3.22 [libprotobuf-dev]=3.21 [libfmt-dev]=9 [libcli11-dev]=2.1 [libhwy-dev]=1.0
  [libdlpack-dev]=0.6
)

oldest_versions() {
  local package list=
  for package in "${BUILD_PACKAGES[@]}"; do
    list+=${OLDEST_VERSION[$package]:+, $package ${OLDEST_VERSION[$package]}}
  done
  echo "${list#, }"
}

has_apt() { command -v dpkg-query >/dev/null && command -v apt-get >/dev/null; }

# Prints those of the named packages that are not installed.
missing_packages() {
  local installed package
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "$package installed" <<<"$installed" || echo "$package"
  done
}

can_be_root() { ((EUID == 0)) || command -v sudo >/dev/null; }
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Prints the version that apt would install, if it has one.
offered_version() {
  LC_ALL=C apt-cache policy "$1" | sed -n "\\|^$1:\$|,/Candidate/ s/^ *Candidate: \([0-9].*\)/\1/p"
}

# Succeeds if each named package is installed or can be, and is recent enough. Otherwise says why.
apt_will_do() {
  has_apt || return 1
  local missing package version oldest
  missing=$(missing_packages "$@")
  if [[ -n $missing ]] && ! { can_be_root && as_root apt-get update -qq >&2; }; then
    echo "apt can't be used here to install ${missing//$'\n'/ }." >&2
    return 1
  fi
  for package in "$@"; do
    oldest=${OLDEST_VERSION[$package]:-}
    if [[ $'\n'$missing$'\n' == *$'\n'$package$'\n'* ]]; then
      version=$(offered_version "$package")
    elif [[ -n $oldest ]]; then
      version=$(dpkg-query -W -f '${Version}\n' "$package" | head -n 1)
    else
      continue
    fi
    if [[ -z $version ]]; then
      echo "apt has no $package." >&2
      return 1
    elif dpkg --compare-versions "${version#*:}" lt "${oldest:-0~}"; then
      echo "apt's $package is version ${version#*:}, and optest needs $oldest." >&2
      return 1
    fi
  done
}

# Installs those of the named packages that are missing. Off Debian, it only prints them.
ensure_packages() {
  if ! has_apt; then
    echo "This system has no apt. If the build fails, install its equivalents of: $*" >&2
    return 0
  fi
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0

  if ! can_be_root; then
    echo "error: there is no sudo; as root, run: apt-get install ${missing[*]}" >&2
    return 2
  fi
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2 &&
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-remove --no-install-recommends "${missing[@]}" >&2
}
