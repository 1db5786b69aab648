#!/usr/bin/env bash
# Installs what is missing, builds run-op-test, and runs it with these arguments.
# Only the program writes to standard output. A failed set-up exits with 2, as 1 means a wrong kernel.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/setup/build.sh
source "$root/tools/setup/build.sh"

# In a subshell, so that the user's kernels see the user's own PATH and compiler.
(
  ensure_tools "$root" program || exit
  if [[ ! -f $root/build/build.ninja ]]; then
    echo "Building optest; the first time takes a few minutes." >&2
    configure "$root"
  fi
  build "$root" run-op-test
) || exit 2
exec "$root/build/bin/run-op-test" "$@"
