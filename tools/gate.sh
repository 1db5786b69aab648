#!/usr/bin/env bash
# Gates the built-in kernels against golden/baseline.textproto. With --update, it rewrites that file.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools/run.sh golden/gated_cases.textproto --quiet --report build/gate.pb
build/bin/run-op-test gate --baseline golden/baseline.textproto build/gate.pb "$@"
