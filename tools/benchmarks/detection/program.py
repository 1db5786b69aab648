"""Runs run-op-test on a kernel of the catalogue."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .catalogue import Kernel

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = ROOT / "build/bin/run-op-test"


@dataclass
class Verdict:
    failed: bool
    cause: str  # the first that is named for the first bug
    example: str  # the name of a case that failed
    bugs: int
    severity: str  # of the first bug, which is the worst
    text: str


def check(kernel: Kernel, *flags: str) -> Verdict:
    backend = kernel.backend or f"python:{Path(__file__).with_name('module.py')}"
    if backend == "plugin:onednn":
        backend = f"plugin:{ROOT}/build/plugins/libonednn.so"
    command = [
        str(PROGRAM),
        "check",
        "--op",
        kernel.op,
        "--dtype",
        kernel.dtype,
        "--backend",
        backend,
    ]
    command += ["--python", sys.executable, "--report", "report.textproto", "--jobs", "1", *flags]
    if kernel.contract:
        command += ["--contract", str(ROOT / "tools/contracts" / kernel.contract)]
    environment = {**os.environ, "KERNEL": kernel.name, "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode not in (0, 1) or done.stderr:
            raise RuntimeError(f"{kernel.name}: {done.stderr}")
        report = "" if "--list" in flags else Path(folder, "report.textproto").read_text()
    example = re.search(r"^  for example (.*)$", done.stdout, re.M)
    entry = (
        report.partition(f'name: "{example[1]}"')[2].partition("\ncases {")[0] if example else ""
    )
    cause = re.search(r'cause: "(\w+)"', entry)
    severity = re.search(r"^FAIL .*: \d+ cases?, (\w+)", done.stdout, re.M)
    return Verdict(
        done.returncode == 1,
        cause[1] if cause else "",
        example[1] if example else "",
        done.stdout.count("\n  for example "),
        severity[1] if severity else "",
        done.stdout,
    )
