"""Checks every problem in some folders against its own reference, which must pass.

After tools/test.sh: build/venv/bin/python tools/benchmarks/other_problems.py FOLDER...
It finds KernelBench files, definition.json files and CANN-Bench tasks, and runs their code.
A KernelBench model must also fail with one element of its result changed.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ledger import FAIL, PASS, Ledger, Result, add_flags

# Appended to a KernelBench file, this makes it an answer that is wrong in its last element.
ONE_ELEMENT_CHANGED = """

class ModelNew(Model):
    def forward(self, *arguments):
        result = super().forward(*arguments).contiguous().clone()
        step = (result.abs().max().item() or 1) / 256 if result.is_floating_point() else 1
        result.view(-1)[-1] += step
        return result
"""


def problems_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.resolve().rglob("*")):
        if path.name == "definition.json":
            yield path
        elif path.name == "proto.yaml":
            yield path.parent
        elif path.suffix == ".py" and b"\ndef get_init_inputs(" in path.read_bytes():
            yield path


def name_of(problem: Path) -> str:
    return "/".join(problem.parts[-3:])


def check_changed(ledger: Ledger, problem: Path) -> Result | None:
    with tempfile.NamedTemporaryFile(suffix=".py", prefix="changed_") as answer:
        answer.write(problem.read_bytes() + ONE_ELEMENT_CHANGED.encode())
        answer.flush()
        arguments = ["--reference", problem, "--kernel", answer.name]
        return ledger.check(f"{name_of(problem)} changed", FAIL, arguments)


def outcome_of(ledger: Ledger, problem: Path) -> tuple[str, str]:
    """With its reason, unless all is well."""
    own = ledger.check(name_of(problem), PASS, ["--reference", problem, "--kernel", "reference"])
    if own is None:
        return "not run", ""
    if own.code != PASS:
        return "WRONGLY REJECTED" if own.code == FAIL else "can't be judged", own.reason
    if problem.suffix != ".py":
        return "passes", ""
    changed = check_changed(ledger, problem)
    if changed is None:
        return "passes", ""
    # A failure for any other reason, such as an exception, would prove nothing.
    if changed.code == FAIL and ", expected " in changed.text:
        return "passes, and fails with one element changed", ""
    return "THE CHANGE IS MISSED", changed.reason


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    add_flags(parser, "other_problems.jsonl")
    flags = parser.parse_args()
    ledger = Ledger(flags)
    problems = ledger.share([each for folder in flags.folders for each in problems_in(folder)])
    if not problems:
        parser.error("no problem is there")
    counts: Counter[str] = Counter()
    for problem in problems:
        outcome, reason = outcome_of(ledger, problem)
        counts[outcome] += 1
        if reason:
            print(f"{name_of(problem)}: {outcome}: {reason}", flush=True)
    for outcome, count in counts.most_common():
        print(f"{count:4} of {len(problems)}  {outcome}")
    return int(any(outcome.isupper() for outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
