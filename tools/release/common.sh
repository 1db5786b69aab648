# shellcheck shell=bash
# What the scripts that check a release share. Each works under build/release.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$checkout/build/release
mkdir -p "$work"
# shellcheck source=tools/setup/build.sh
source "$checkout/tools/setup/build.sh"
# shellcheck source=tools/setup/python.sh
source "$checkout/tools/setup/python.sh"

commit=$(git -C "$checkout" rev-parse HEAD)
readonly DEBIAN_SUITE=bookworm
export DEBIAN_SUITE

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# Makes FOLDER a fresh clone of the last commit, so that nothing uncommitted can help.
fresh_clone() {
  rm -rf "$1"
  git clone -q --no-hardlinks --no-checkout "$checkout" "$1"
  git -C "$1" checkout -q --detach "$commit"
}

# Sets `forge` to an environment with conda-forge's newest compiler and libraries, for the README's
# commands to use. $OPTEST_CONDA_PREFIX names one to keep in its place.
newest_conda_forge() {
  forge=${OPTEST_CONDA_PREFIX:-$work/conda-forge}
  [[ -n ${OPTEST_CONDA_PREFIX:-} ]] || rm -rf "$forge"
  export OPTEST_PACKAGES=conda OPTEST_CONDA_PREFIX=$forge
  ensure_conda_packages "$forge" "${CONDA_BUILD_PACKAGES[@]}" "${CONDA_TEST_PACKAGES[@]}"
}

# Makes FOLDER a minimal Debian system, which takes root's rights.
fresh_debian() {
  local base=$work/debian
  if [[ ! -d $base ]]; then
    ensure_packages debootstrap
    rm -rf "$base.partial"
    debootstrap --variant=minbase "$DEBIAN_SUITE" "$base.partial" >"$base.log"
    mv "$base.partial" "$base"
  fi
  rm -rf "$1"
  cp -a "$base" "$1"
  # pip must trust what this machine trusts, to get through a proxy.
  cp /etc/ssl/certs/ca-certificates.crt "$1/etc/host-certificates.crt"
}

# Runs a shell COMMAND in that FOLDER, with little of this environment. Its mounts end with it.
# ccache's files are shared, which spares time and no package: it still reads every header.
# A third argument is a folder of this machine, which it then sees under the same name.
in_debian() {
  # shellcheck disable=SC2016  # The inner shell expands these.
  unshare --mount --pid --fork bash -euc '
    mkdir -p "$1/root/.cache/ccache" "$3"
    mount --bind "$3" "$1/root/.cache/ccache"
    if [[ -n $4 ]]; then mkdir -p "$1$4" && mount --bind -o ro "$4" "$1$4"; fi
    mount -t proc proc "$1/proc"
    mount --rbind /dev "$1/dev"
    mount --rbind /sys "$1/sys"
    exec chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
      PIP_CERT=/etc/host-certificates.crt ${http_proxy:+"http_proxy=$http_proxy"} \
      ${https_proxy:+"https_proxy=$https_proxy"} ${LANG:+"LANG=$LANG"} \
      PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-}" \
      CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" bash -euc "$2"
  ' bash "$1" "$2" "${CCACHE_DIR:-$HOME/.cache/ccache}" "${3:-}"
}
