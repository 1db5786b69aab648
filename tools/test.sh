#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs every test. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/setup/packages.sh
source tools/setup/packages.sh
# shellcheck source=tools/setup/python.sh
source tools/setup/python.sh

ensure_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
ensure_python "$PWD"
cmake -S . -B build -G Ninja --log-level=WARNING "$@"
cmake --build build

build/bin/optest_tests --gtest_brief=1
build/venv/bin/python -m pytest -q
