#!/usr/bin/env bash
# Builds with Clang, with warnings as errors, and runs the unit tests and the smoke cases.
# shellcheck source=tools/release/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$checkout"

ensure_packages "${BUILD_PACKAGES[@]}" clang-22 libomp-dev
cmake -S . -B "$work/clang" -G Ninja --log-level=WARNING -DOPTEST_WERROR=ON \
  --toolchain "$checkout/cmake/toolchains/clang.cmake"
cmake --build "$work/clang" --target run-op-test optest_tests
"$work/clang/bin/optest_tests" --gtest_brief=1
"$work/clang/bin/run-op-test" cases/smoke --quiet --report "$work/clang/report.pb"
