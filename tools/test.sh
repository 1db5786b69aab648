#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs every test. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/setup/build.sh
source tools/setup/build.sh
# shellcheck source=tools/setup/python.sh
source tools/setup/python.sh

ensure_tools "$PWD" tests
# Neither Ubuntu nor conda-forge has it. Without it, the tests of the HTML page are skipped.
if [[ $package_source == apt ]] && apt_will_do chromium; then ensure_packages chromium; fi
ensure_python "$PWD"
configure "$PWD" "$@"
build "$PWD" all

build/bin/optest_tests --gtest_brief=1
# A test keeps about one core busy. Idle OpenMP threads must sleep, or they take the others' time.
OMP_WAIT_POLICY=passive build/venv/bin/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal
