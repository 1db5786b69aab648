"""How many small cases a second each backend gets through, start-up included.

After tools/test.sh: build/venv/bin/python tools/benchmarks/small_cases.py
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
SHAPES = [f"{rows}x{columns}" for rows in range(1, 51) for columns in range(1, 51)]
KERNELS = """
import numpy as np
def relu(x): return np.maximum(x, 0)
def sum(x, axis): return x.sum(axis)
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.py").write_text(KERNELS)
        Path(folder, "a.json").write_text(
            json.dumps({"case": {"op": ["relu", "sum"], "shape": SHAPES}})
        )
        for backend in ("npu", "python:kernels.py", f"plugin:{BUILD}/plugins/libtutorial.so"):
            command = [
                f"{BUILD}/bin/run-op-test",
                "a.json",
                "--backend",
                backend,
                "--python",
                sys.executable,
            ]
            start = time.perf_counter()
            done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
            seconds = time.perf_counter() - start
            passed = int(done.stdout.splitlines()[-1].split()[0])
            print(f"{backend.split(':')[0]:7} {passed} cases, {passed / seconds:.0f} a second")


if __name__ == "__main__":
    main()
