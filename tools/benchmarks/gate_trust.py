"""How often the gate cries wolf, and how often it catches a kernel that is 20% slower.

Each gate covers three cases, of which one is slowed: it makes six passes over its data in place of
five. Every gate is of runs of its own, in fresh processes.

After tools/test.sh: build/venv/bin/python tools/benchmarks/gate_trust.py [--kernel numpy]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
CASES = """
case { op: "relu" shape: "64x512" }
case { op: "sum" shape: ["4x256", "256x1024"] }
"""
NUMPY_KERNELS = """
import numpy as np
def relu(x, out):
    for _ in range({passes}): np.maximum(x, 0, out=out)
def sum(x, out):
    for _ in range(5): np.sum(x, axis=-1, out=out)
"""
# Given, so that no run spends time on measuring them.
PEAKS = ("--peak-gbps", "50", "--peak-gflops", "100")


def call(*arguments: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [BUILD / "bin/run-op-test", *arguments], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    return done


def backend_with(kernel: str, passes: int) -> str:
    if kernel == "plugin":
        return f"plugin:{BUILD}/plugins/libpaced{passes}.so"
    Path(f"paced{passes}.py").write_text(NUMPY_KERNELS.format(passes=passes))
    return f"python:paced{passes}.py"


def run(backend: str, report: str, *flags: str) -> float:
    """Returns relu's median time, or its ratio to that of the other build."""
    call("cases.textproto", "--backend", backend, "--perf", "--report", report, *PEAKS, *flags)
    cases = json.loads(call("report", report, "--json", "-").stdout)["cases"]
    if any(case["status"] != "PASSED" for case in cases):
        sys.exit(f"a case did not pass: {cases}")
    other = cases[0].get("against", {"median_seconds": 1})
    return float(cases[0]["timing"]["median_seconds"] / other["median_seconds"])


def measure(title: str, old: str, new: str, paired: bool, gates: int) -> int:
    """Returns how many of the gates exited 1."""
    start, alarms, unsure, ratios = time.monotonic(), 0, 0, []
    for _ in range(gates):
        if paired:
            ratios.append(run(new, "new.pb", "--against", old))
            verdict = call("gate", "new.pb")
        else:
            before = run(old, "old.pb")
            ratios.append(run(new, "new.pb") / before)
            verdict = call("gate", "--baseline", "old.pb", "new.pb")
        alarms += verdict.returncode
        unsure += verdict.returncode == 0 and "Inconclusive" in verdict.stdout
    print(
        f"{title:44} {alarms:3} of {gates} exit 1, {unsure:3} more inconclusive; relu's ratio "
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}); "
        f"load {os.getloadavg()[0]:.1f}; {time.monotonic() - start:.0f} s",
        flush=True,
    )
    return alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", choices=["plugin", "numpy"], default="plugin")
    parser.add_argument("--gates", type=int, default=100)
    options = parser.parse_args()
    gates = options.gates
    os.environ["OPTEST_PYTHON"] = sys.executable
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("cases.textproto").write_text(CASES)
        usual, slower = (backend_with(options.kernel, passes) for passes in (5, 6))
        false_alarms = measure("Against itself, with --against", usual, usual, True, gates)
        caught = measure("20% slower, with --against", usual, slower, True, gates)
        apart = measure("Against itself, in separate runs", usual, usual, False, gates)
        measure("20% slower, in separate runs (no target)", usual, slower, False, gates)
    met = max(false_alarms, apart) <= 0.01 * gates and caught >= 0.95 * gates
    print(f"At most 1% false alarms, and 95% caught with --against: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
