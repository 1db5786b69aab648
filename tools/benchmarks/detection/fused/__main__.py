"""Runs `check --reference` on each fused kernel, beside the tests that people write today.

After tools/test.sh: PYTHONPATH=tools/benchmarks build/venv/bin/python -m detection.fused
Exits 1 unless every check was made and came out right.
"""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from pathlib import Path

from ledger import FAIL, PASS, Ledger, Result, add_flags

from . import peers
from .catalogue import Kernel, kernels

MODULE = Path(__file__).with_name("module.py")


def check(ledger: Ledger, kernel: Kernel, seed: int) -> Result | None:
    """A right kernel's types take turns, from seed to seed."""
    dtype = str(kernel.dtypes[seed % len(kernel.dtypes)]).removeprefix("torch.")
    arguments = ["--reference", MODULE, "--kernel", MODULE, "--dtype", dtype, "--seed", seed]
    arguments += ["--backward"] * kernel.backward
    attempts = [arguments]
    first = ledger.results.get(f"{kernel.name} seed 0")
    if kernel.kind and seed and first and first.example:
        # One failing case settles it, and the seed does not change which cases there are.
        attempts.insert(0, [*arguments, "--case", first.example])
    os.environ["KERNEL"] = kernel.name
    return ledger.check(f"{kernel.name} seed {seed}", FAIL if kernel.kind else PASS, *attempts)


def row(method: str, caught: str, rejected: str) -> None:
    print(f"{method:32} {caught:14} {rejected}", flush=True)


def count(verdicts: list[bool]) -> str:
    return f"{sum(verdicts):3} of {len(verdicts)}" if verdicts else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault-seeds", type=int, default=5)
    parser.add_argument("--correct-seeds", type=int, default=10)
    parser.add_argument("--only", action="append", metavar="GLOB", help="FAMILY or FAMILY/KERNEL")
    parser.add_argument("--no-peers", action="store_true")
    add_flags(parser, "fused.jsonl")
    flags = parser.parse_args()
    ledger = Ledger(flags)
    chosen = ledger.share(kernels(flags.only or ["*"]))
    if not chosen:
        parser.error("no kernel is chosen")

    complaints, missing = [], 0
    row("", "caught", "right ones rejected")
    for seed in range(max(flags.fault_seeds, flags.correct_seeds)):
        caught, rejected = [], []
        for kernel in chosen:
            if seed >= (flags.fault_seeds if kernel.kind else flags.correct_seeds):
                continue
            result = check(ledger, kernel, seed)
            if result is None:
                missing += 1
            elif kernel.kind:
                caught.append(result.code == FAIL)
            else:
                rejected.append(result.code != PASS)
            if result and result.code != (FAIL if kernel.kind else PASS):
                complaints.append(f"{result.key}: exit {result.code}: {result.reason}")
        row(f"check, seed {seed}", count(caught), count(rejected))
    warnings.simplefilter("ignore")
    for peer in () if flags.no_peers else peers.PEERS:
        caught = [peers.fails(peer, kernel, 0) for kernel in chosen if kernel.kind]
        rejected = [peers.fails(peer, kernel, 0) for kernel in chosen if not kernel.kind]
        row(peer, count(caught), count(rejected))
    complaints += [f"{missing} checks have not been made"] * bool(missing)
    print("", *complaints, sep="\n")
    return int(bool(complaints))


if __name__ == "__main__":
    sys.exit(main())
