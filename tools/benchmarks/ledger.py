"""Runs `check --reference` thousands of times, for the benchmarks that need to.

Every check forks its workers from this process, so PyTorch is imported once. Every result is
appended to a file, so a second run repeats only the checks that are missing or came out wrong.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import torch

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tools/python"))

from optest._checking.hosting import run_hosted  # noqa: E402

PASS, FAIL = 0, 1
Item = TypeVar("Item")


@dataclass
class Result:
    key: str
    code: int
    seconds: float  # of the processor, over all the processes
    text: str

    @property
    def totals(self) -> tuple[int, ...]:
        """The cases that passed, failed and were skipped."""
        found = re.findall(r"^(\d+) passed, (\d+) failed, (\d+) skipped$", self.text, re.M)
        return tuple(map(int, found[-1])) if found else (0, 0, 0)

    @property
    def example(self) -> str:
        """The name of a case that failed."""
        found = re.search(r"^ *for example (.*)$", self.text, re.M)
        return found[1] if found else ""

    @property
    def reason(self) -> str:
        """In one line, why it did not pass."""
        found = re.search(r"^ *(error: .*|for example .*\n.*)", self.text, re.M)
        return " ".join((found[1] if found else self.text).split())[:240]


def add_flags(parser: argparse.ArgumentParser, results: str) -> None:
    add = parser.add_argument
    add("--results", type=Path, default=ROOT / "build" / results, help="default: %(default)s")
    add("--shard", default="0/1", metavar="I/N", help="one part; the parts may share --results")
    add("--summary", action="store_true", help="run nothing, and report what --results holds")
    add("--keep-wrong", action="store_true", help="don't repeat the checks that came out wrong")


class Ledger:
    def __init__(self, flags: argparse.Namespace) -> None:
        torch.set_num_threads(1)
        self.flags, self.file = flags, flags.results.resolve()
        lines = self.file.read_text().splitlines() if self.file.exists() else []
        self.results = {entry["key"]: Result(**entry) for entry in map(json.loads, lines)}

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """Those of this shard."""
        index, count = map(int, self.flags.shard.split("/"))
        return items[index::count]

    def check(self, key: str, expected: int, *attempts: Sequence[object]) -> Result | None:
        """Runs each list of arguments, until one gives the expected exit code."""
        known = self.results.get(key)
        if self.flags.summary or (known and (known.code == expected or self.flags.keep_wrong)):
            return known
        start = sum(os.times()[:4])
        for arguments in attempts:
            command = ["check", "--jobs", "1", "--budget", "0", "--fail-fast", *map(str, arguments)]
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                code, text = run_hosted(str(ROOT / "build/bin/run-op-test"), command)
            if code == expected:
                break
        result = self.results[key] = Result(key, code, round(sum(os.times()[:4]) - start, 2), text)
        with self.file.open("a") as file:
            file.write(json.dumps(asdict(result)) + "\n")
        remark = "" if code == expected else f"  UNEXPECTED: {result.reason}"
        print(f"{key}: exit {code}, {result.seconds:.1f} s{remark}", file=sys.stderr, flush=True)
        return result
