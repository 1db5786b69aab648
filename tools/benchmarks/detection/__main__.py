"""Prints caught, falsely rejected and rightly diagnosed. Exits 1 if a target is missed.

After tools/test.sh: PYTHONPATH=tools/benchmarks build/venv/bin/python -m detection
"""

from __future__ import annotations

import argparse
import fnmatch
import os
import sys
import warnings
from collections import ChainMap, Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from . import correct, faulty  # noqa: F401
from .advice import report_advice
from .catalogue import KERNELS, Kernel
from .program import Verdict, check

LEAST_DIAGNOSED = 0.8
POOL = ThreadPoolExecutor(os.cpu_count())


def check_all(kernels: list[Kernel], *flags: str) -> list[Verdict]:
    return list(POOL.map(lambda kernel: check(kernel, *flags), kernels))


def check_again(kernel: Kernel, first: Verdict, seed: int) -> Verdict:
    """One failing case settles it, so the one that failed before is tried before all the rest."""
    flags = ("--seed", str(seed), "--budget", "0")
    if first.example and (verdict := check(kernel, *flags, "--filter", first.example)).failed:
        return verdict
    return check(kernel, *flags)


def check_seed(kernels: list[Kernel], first: list[Verdict], seed: int) -> list[Verdict]:
    """A library's kernels of one type share a run, as starting it takes longer than they do."""
    groups = defaultdict(list)
    for kernel, verdict in zip(kernels, first, strict=True):
        shares = kernel.backend and not verdict.failed
        groups[(kernel.backend, kernel.dtype) if shares else kernel.name].append((kernel, verdict))

    def run(group: list[tuple[Kernel, Verdict]]) -> dict[str, Verdict]:
        ops = [word for kernel, _ in group[1:] for word in ("--op", kernel.op)]
        if ops and not (together := check(group[0][0], *ops, "--seed", str(seed))).failed:
            return {kernel.name: together for kernel, _ in group}
        return {kernel.name: check_again(kernel, verdict, seed) for kernel, verdict in group}

    verdicts = ChainMap(*POOL.map(run, groups.values()))
    return [verdicts[kernel.name] for kernel in kernels]


def ever_misjudged(
    kernels: list[Kernel], seeds: range, first: list[Verdict], verbose: bool
) -> set[str]:
    """Those that got the wrong verdict on any seed. `first` holds the first seed's verdicts."""
    misjudged = set()
    for seed in seeds:
        verdicts = first if seed == seeds[0] else check_seed(kernels, first, seed)
        for kernel, verdict in zip(kernels, verdicts, strict=True):
            if verdict.failed != bool(kernel.kind):
                misjudged.add(kernel.name)
                print(
                    f"{'missed' if kernel.kind else 'rejected'} on seed {seed}: {kernel.name}",
                    flush=True,
                )
                print(verdict.text * verbose, end="")
    return misjudged


def report_diagnoses(faults: list[Kernel], verdicts: list[Verdict], verbose: bool) -> int:
    right: Counter[str] = Counter()
    for kernel, verdict in zip(faults, verdicts, strict=True):
        right[kernel.kind] += verdict.cause in kernel.causes
        if verdict.failed and verdict.cause not in kernel.causes:
            print(
                f"{kernel.name}: named {verdict.cause or 'no cause'}, not "
                f"{' or '.join(kernel.causes)}"
            )
            print(verdict.text * verbose, end="")
    print("\nrightly diagnosed, by kind:")
    for kind, count in Counter(kernel.kind for kernel in faults).items():
        print(f"  {kind:18} {right[kind]:3} of {count}")
    print(f"reported as a single bug: {sum(v.bugs == 1 for v in verdicts)} of {len(faults)}")
    return right.total()


def row(method: str, caught: int, faults: int, rejected: int, sound: int) -> None:
    print(f"{method:44} {caught:4} of {faults:<6} {rejected:4} of {sound}", flush=True)


def report_peers(faults: list[Kernel], sound: list[Kernel], seed: int) -> None:
    from . import everyday

    for method in ("classic", "dual:L1"):
        flags = ("--thresholds", method, "--seed", str(seed), "--budget", "0")
        caught, rejected = (
            sum(v.failed for v in check_all(group, *flags)) for group in (faults, sound)
        )
        row(f"{method} threshold, on the same cases", caught, len(faults), rejected, len(sound))
    warnings.simplefilter("ignore")
    # It compares values, so it has no verdict on a stream of the kernel's own.
    faults, sound = (
        [k for k in group if k.function and not k.contract] for group in (faults, sound)
    )
    caught, rejected = (sum(map(everyday.fails, group)) for group in (faults, sound))
    row("assert_close, on ordinary round data", caught, len(faults), rejected, len(sound))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault-seeds", type=int, default=10)
    parser.add_argument("--correct-seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", action="append", metavar="GLOB", help="kernels, by name")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth kernel")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="show check's output for each miss")
    flags = parser.parse_args()

    chosen = [
        k
        for k in KERNELS.values()
        if any(fnmatch.fnmatch(k.name, glob) for glob in flags.only or ["*"])
    ][:: flags.every]
    faults = [kernel for kernel in chosen if kernel.kind and flags.fault_seeds]
    sound = [kernel for kernel in chosen if not kernel.kind and flags.correct_seeds]
    if not faults and not sound:
        parser.error("no kernel is chosen")
    seed = flags.first_seed
    verdicts = check_all(faults, "--seed", str(seed))
    diagnosed = report_diagnoses(faults, verdicts, flags.verbose)
    admitted = report_advice(faults, verdicts, seed)
    missed = ever_misjudged(faults, range(seed, seed + flags.fault_seeds), verdicts, flags.verbose)
    rejected = ever_misjudged(
        sound,
        range(seed, seed + flags.correct_seeds),
        check_all(sound, "--seed", str(seed)),
        flags.verbose,
    )

    print(f"\n{'':44} {'caught':14} falsely rejected")
    row(
        f"check, on all of {flags.fault_seeds} and any of {flags.correct_seeds} seeds",
        len(faults) - len(missed),
        len(faults),
        len(rejected),
        len(sound),
    )
    if not flags.no_peers:
        report_peers(faults, sound, seed)
    print(f"\nrightly diagnosed: {diagnosed} of {len(faults)}")
    return int(bool(missed or rejected or admitted) or diagnosed < LEAST_DIAGNOSED * len(faults))


if __name__ == "__main__":
    sys.exit(main())
