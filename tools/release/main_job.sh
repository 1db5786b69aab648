#!/usr/bin/env bash
# Does the main job with the optest under PREFIX, from an empty folder: main_job.sh PREFIX PYTHON
set -euo pipefail
prefix=$1 python=$2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# Runs the program, which must end with this exit code and this last line.
expect() {
  local code=0 output
  output=$("$prefix/bin/run-op-test" "${@:3}") || code=$?
  echo "exit $code, ${output##*$'\n'}: ${*:3}"
  # shellcheck disable=SC2053  # It is a pattern.
  [[ $code == "$1" && ${output##*$'\n'} == $2 ]]
}

cases=$prefix/share/optest/cases
expect 0 '* passed, 0 failed, 0 skipped' "$cases/smoke" "$cases/goldens"
expect 0 '* passed, 0 failed, *' "$cases/smoke" --backend "npu:$prefix/share/optest/chips/950.textproto"

echo 'case { op: ["relu", "abs"] shape: "33x257" }' >cases.textproto
printf 'def relu(x): return x.clip(0)\ndef abs(x): return x\n' >kernels.py
expect 1 '1 passed, 1 failed, 0 skipped' cases.textproto --backend python:kernels.py --python "$python"
# Built beforehand, as the machine may have no compiler.
expect 0 '1 passed, 0 failed, 1 skipped' cases.textproto --backend "plugin:$OPTEST_TUTORIAL_PLUGIN"

"$python" - "$prefix" <<'PYTHON'
import sys
import numpy as np
import optest

assert optest.__file__.startswith(sys.argv[1]), optest.__file__
x = np.float32([4, 9])
optest.assert_correct("sqrt", [x], np.sqrt(x))
try:
    optest.assert_correct("sqrt", [x], x)
except AssertionError as failure:
    print("import optest:", str(failure).splitlines()[0])
else:
    sys.exit("a wrong output passed")
PYTHON

for file in include/optest/backend/plugin.h include/optest/proto/{case,report}.proto \
  share/bash-completion/completions/run-op-test; do
  [[ -s $prefix/$file ]] || { echo "error: $prefix/$file is missing" >&2 && exit 1; }
done
