"""Whether following the printed advice lets a `wrong` kernel pass."""

from __future__ import annotations

import re
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from .catalogue import Kernel
from .program import ROOT, Verdict, check


def passes_under(line: str, kernel: Kernel, first: Verdict, seed: int) -> bool:
    own = (ROOT / "tools/contracts" / kernel.contract).read_text() if kernel.contract else ""
    flags = ("--seed", str(seed), "--budget", "0", "--fail-on", "wrong")
    with tempfile.TemporaryDirectory() as folder:
        contract = Path(folder, "advised.textproto")
        contract.write_text(f"{own}\n{line}\n")
        advised = replace(kernel, contract=str(contract))
        # One failing case settles it, so the one that failed before is tried first.
        return not (
            check(advised, *flags, "--filter", first.example).failed
            or check(advised, *flags).failed
        )


def report_advice(faults: list[Kernel], verdicts: list[Verdict], seed: int) -> int:
    """Gives each `wrong` kernel every line that was printed for any kernel of its operator and
    type, which is the scope of a line. Returns how often no `wrong` case was left."""
    lines = defaultdict(set)
    for kernel, verdict in zip(faults, verdicts, strict=True):
        printed = re.findall(r"a contract can say so: (.*)", verdict.text)
        lines[kernel.op, kernel.dtype].update(printed)
    trials = [
        (line, kernel, verdict)
        for kernel, verdict in zip(faults, verdicts, strict=True)
        if verdict.severity == "wrong"
        for line in sorted(lines[kernel.op, kernel.dtype])
    ]
    admitted = 0
    for line, kernel, verdict in trials:
        if passes_under(line, kernel, verdict, seed):
            admitted += 1
            print(f"{kernel.name} is no longer wrong under: {line}")
    severities = Counter(verdict.severity for verdict in verdicts if verdict.failed)
    print("worst severity:", ", ".join(f"{n} {word}" for word, n in severities.most_common()))
    print(
        f"{sum(map(len, lines.values()))} lines of advice; "
        f"they admit a wrong kernel in {admitted} of {len(trials)} trials"
    )
    return admitted
