#!/usr/bin/env bash
# Fuzzes our parsers with libFuzzer, under AddressSanitizer and UndefinedBehaviorSanitizer.
#
#   tools/fuzz/run.sh [SECONDS [TARGET]...]     60 seconds for each target, and all, by default
#
# What is found lands in build/fuzz/found. Once it is mended, keep it in tools/fuzz/inputs/TARGET,
# where the unit tests replay it. A new target is an entry in targets.cc and such a folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=tools/setup/packages.sh
source tools/setup/packages.sh

seconds=${1:-60}
targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls tools/fuzz/inputs)

ensure_packages "${BUILD_PACKAGES[@]}" clang-22 libclang-rt-22-dev libomp-dev llvm-22
cmake -S . -B build/fuzz -G Ninja --log-level=WARNING -DOPTEST_FUZZ=ON \
  --toolchain "$PWD/cmake/toolchains/clang.cmake"
cmake --build build/fuzz --target optest-fuzz

status=0
for target in "${targets[@]}"; do
  corpus=build/fuzz/corpus/$target log=build/fuzz/$target.log
  mkdir -p "$corpus" build/fuzz/found
  if OPTEST_FUZZ_TARGET=$target build/fuzz/bin/optest-fuzz -max_total_time="$seconds" \
    -max_len=1024 -timeout=20 -dict=tools/fuzz/words.dict \
    -artifact_prefix="build/fuzz/found/$target-" "$corpus" "tools/fuzz/inputs/$target" 2>"$log"; then
    echo "$target: nothing found. $(tail -n 1 "$log")"
  else
    echo "$target: FOUND; see $log"
    status=1
  fi
done
exit "$status"
