#!/usr/bin/env bash
# Installs the last commit in each way that docs/installing.md offers, and does the main job with
# each once its sources and its build are gone. Run it as root, for the Debian system of the .deb.
# shellcheck source=tools/release/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
main_job=$checkout/tools/release/main_job.sh
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
clone=$outside/clone prefix="$outside/a prefix"
export OPTEST_TUTORIAL_PLUGIN=$outside/libtutorial.so
# Every build then has the same commands, and ccache serves all but the first.
export SKBUILD_BUILD_DIR=build CXX=${CXX:-c++}
ensure_packages "${BUILD_PACKAGES[@]}" git python3-venv dpkg-dev file

step "cmake --install, and cpack"
fresh_clone "$clone"
cmake -S "$clone" -B "$clone/build" -G Ninja --log-level=WARNING -DOPTEST_TESTS=OFF
cmake --build "$clone/build" | tail -n 1
cmake --install "$clone/build" --prefix "$prefix" >/dev/null
rm -f "$work"/*.deb "$work"/*.whl
(cd "$clone/build" && cpack && cp ./*.deb "$work")

step "pip wheel"
fresh_clone "$clone"
python3 -m venv "$outside/wheel"
"$outside/wheel/bin/pip" wheel -q --no-deps --wheel-dir "$work" "$clone"
cp -r "$clone/tools/examples/own_operators" "$clone/tools/plugins/tutorial.c" "$outside"
rm -rf "$clone"

step "the main job: cmake --install"
gcc -shared -fPIC -I "$prefix/include" "$outside/tutorial.c" -o "$OPTEST_TUTORIAL_PLUGIN"
python3 -m venv "$outside/numpy"
"$outside/numpy/bin/pip" install -q numpy
PYTHONPATH=$prefix/lib/python3/dist-packages "$main_job" "$prefix" "$outside/numpy/bin/python"
cmake -S "$outside/own_operators" -B "$outside/own" -G Ninja --log-level=WARNING \
  -DCMAKE_PREFIX_PATH="$prefix"
cmake --build "$outside/own" | tail -n 1
(cd "$outside" && own/own-operators own_operators/cases.textproto --quiet)
rm -rf "$prefix"

step "the main job: the wheel"
"$outside/wheel/bin/pip" install -q "$work"/*.whl
"$main_job" "$outside/wheel" "$outside/wheel/bin/python"

step "the main job: pip install of the git URL"
python3 -m venv "$outside/git"
"$outside/git/bin/pip" install -q --no-cache-dir "git+file://$checkout@$commit"
"$main_job" "$outside/git" "$outside/git/bin/python"

step "the main job: the .deb, on a Debian system that has nothing else"
root=$work/deb-root
fresh_debian "$root"
cp "$work"/*.deb "$main_job" "$OPTEST_TUTORIAL_PLUGIN" "$root/tmp"
in_debian "$root" '
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq /tmp/*.deb >/tmp/apt.log
  OPTEST_TUTORIAL_PLUGIN=/tmp/libtutorial.so /tmp/main_job.sh /usr python3'
rm -rf "$root"

step "all passed; the packages are in $work"
