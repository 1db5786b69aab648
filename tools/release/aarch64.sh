#!/usr/bin/env bash
# Cross-compiles run-op-test for aarch64, and runs the smoke cases and the goldens under QEMU.
# shellcheck source=tools/release/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$checkout"
sysroot=$work/aarch64-sysroot

ensure_packages "${BUILD_PACKAGES[@]}" g++-aarch64-linux-gnu qemu-user mmdebstrap
if [[ ! -d $sysroot ]]; then
  step "the arm64 libraries, unpacked without touching this system's"
  libraries=(libstdc++-12-dev)
  for package in "${BUILD_PACKAGES[@]}"; do
    if [[ $package == *-dev ]]; then libraries+=("$package"); fi
  done
  rm -rf "$sysroot.partial"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include="${libraries[*]}" \
    "$DEBIAN_SUITE" "$sysroot.partial"
  mv "$sysroot.partial" "$sysroot"
fi

step "the build"
cmake -S . -B "$work/aarch64" -G Ninja --log-level=WARNING -DOPTEST_WERROR=ON -DOPTEST_TESTS=OFF \
  --toolchain "$checkout/cmake/toolchains/aarch64.cmake" -DCMAKE_SYSROOT="$sysroot"
cmake --build "$work/aarch64" --target run-op-test

step "the cases"
qemu-aarch64 -L "$sysroot" "$work/aarch64/bin/run-op-test" cases/smoke cases/goldens --quiet \
  --report "$work/aarch64/report.pb"
