#!/usr/bin/env bash
# Builds the last commit with conda-forge's newest compiler and libraries: with the oldest CMake that
# we allow, and then by the README's commands. $PYTEST_ADDOPTS can choose among the tests.
# shellcheck source=tools/release/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
clone=$work/conda
oldest=$(sed -n 's/^cmake_minimum_required(VERSION \(.*\))$/\1/p' "$checkout/CMakeLists.txt")

step "the environments"
newest_conda_forge
# On its own, as it would hold the libraries back.
ensure_conda_packages "$work/cmake-$oldest" "cmake=$oldest"
ensure_python "$checkout"

step "CMake $oldest: the build, and a project that uses it once it is installed"
fresh_clone "$clone"
(
  use_conda "$forge"
  cmake=$work/cmake-$oldest/bin/cmake
  cd "$clone"
  "$cmake" -S . -B build -G Ninja --log-level=WARNING
  "$cmake" --build build
  "$cmake" --install build --prefix "$clone/a prefix"
  "$cmake" -S tools/examples/own_operators -B own -G Ninja --log-level=WARNING \
    -DCMAKE_PREFIX_PATH="$clone/a prefix"
  "$cmake" --build own
  own/own-operators tools/examples/own_operators/cases.textproto --quiet
)

step "tools/run.sh"
fresh_clone "$clone"
"$clone/tools/run.sh" "$clone"/cases/{smoke,goldens} --quiet --report "$clone/report.pb"

step "tools/test.sh"
ln -s "$checkout/build/venv" "$clone/build/venv"
"$clone/tools/test.sh"

step "all passed"
