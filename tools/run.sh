#!/usr/bin/env bash
# Installs what is missing, builds run-op-test, and runs it with these arguments.
# Only the program writes to standard output. A failed set-up exits with 2, as 1 means a wrong kernel.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/setup/packages.sh
source "$root/tools/setup/packages.sh"

ensure_packages "${BUILD_PACKAGES[@]}" || exit 2
if [[ ! -f $root/build/build.ninja ]]; then
  echo "Building optest; the first time takes a few minutes." >&2
  cmake -S "$root" -B "$root/build" -G Ninja --log-level=WARNING >&2 || exit 2
fi
# Ninja's progress is for a terminal. Anywhere else it is shown only if the build fails.
if [[ -t 2 ]]; then
  cmake --build "$root/build" --target run-op-test >&2 || exit 2
elif ! log=$(cmake --build "$root/build" --target run-op-test 2>&1); then
  echo "$log" >&2
  exit 2
fi
exec "$root/build/bin/run-op-test" "$@"
