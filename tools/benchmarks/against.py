"""This build against another, such as the last release's: its speed, and how sharp its limits are.

After tools/test.sh: build/venv/bin/python tools/benchmarks/against.py OTHER_BUILD [SECTION...]
Each ratio is ours over the other's, so less is better. Times are CPU time on one thread, which a
busy machine disturbs least. The two builds take turns, and each time is the least of its rounds.
"""

import argparse
import itertools
import math
import os
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from speed import BUILD, WORK, Timer, Work, write_cases
from torch.nn import functional

Builds = tuple[Path, Path]

FORMULAS: dict[str, Callable[..., torch.Tensor]] = {
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "logsumexp": lambda x: x.logsumexp(-1),
    "var": lambda x: x.var(-1, correction=0),
    "rms_norm": lambda x, weight: functional.rms_norm(x, x.shape[-1:], weight, 1e-5),
    "layer_norm": lambda x, *affine: functional.layer_norm(x, x.shape[-1:], *affine),
}
AFFINE_INPUTS = {"rms_norm": 1, "layer_norm": 2}


def save_call(op: str, x: torch.Tensor) -> tuple[list[str], torch.Tensor]:
    """The files of a call's inputs, and its exact result."""
    affine = [torch.randn(x.shape[-1]).to(x.dtype) for _ in range(AFFINE_INPUTS.get(op, 0))]
    files = [f"{i}.npy" for i in range(1, 2 + len(affine))]
    for file, tensor in zip(files, [x, *affine], strict=True):
        np.save(file, tensor.numpy())
    return files, FORMULAS[op](*(tensor.double() for tensor in [x, *affine]))


@contextmanager
def step(build: Path, *arguments: str) -> Iterator[Timer]:
    """One of the steps of judge_benchmark.cc."""
    command = [str(build / "bin/optest-judge-benchmark"), *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def used() -> float:
            return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9

        def run() -> float:
            assert process.stdin is not None and process.stdout is not None
            before = used()
            process.stdin.write(b"\n")
            process.stdin.flush()
            if not process.stdout.readline():
                raise RuntimeError(f"{command} failed")
            return used() - before

        yield run


def whole_run(build: Path, *arguments: str) -> Timer:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def run() -> float:
        before = used()
        subprocess.run([build / "bin/run-op-test", *arguments], capture_output=True, check=True)
        return used() - before

    return run


def print_times(name: str, timers: list[Timer], rounds: int) -> None:
    samples = [[timer() for timer in timers] for _ in range(rounds)]
    ours, other = np.min(samples, axis=0)
    print(f"{name:44} {ours * 1e3:7.1f} ms against {other * 1e3:7.1f}: {ours / other:.2f}")


def time_step(builds: Builds, name: str, work: Work, files: list[str], rounds: int = 9) -> None:
    with (
        step(builds[0], name, work.op, *files) as ours,
        step(builds[1], name, work.op, *files) as other,
    ):
        print_times(f"{name} {work}", [ours, other], rounds)


def steps(builds: Builds) -> None:
    """The work of speed.py, in process."""
    for work in WORK.values():
        files = work.save()
        time_step(builds, "judge", work, files, 5)
        time_step(builds, "model", work, files, 3)
    time_step(builds, "fill", WORK["exp"], WORK["exp"].save())


def formulas(builds: Builds) -> None:
    """Reference plus judgement, on long rows and on short ones."""
    types, shapes = (torch.float32, torch.float16), ((512, 4096), (16384, 64))
    for op, dtype, shape in itertools.product(FORMULAS, types, shapes):
        files, exact = save_call(op, torch.randn(shape).to(dtype))
        np.save("0.npy", exact.to(dtype).numpy())
        time_step(builds, "judge", Work(op, FORMULAS[op], dtype, shape), ["0.npy", *files])


def small_cases(builds: Builds) -> None:
    shapes = [f"{rows}x{columns}" for rows in range(1, 51) for columns in range(1, 51)]
    cases = write_cases(op=["relu", "sum"], shape=shapes)
    Path("kernels.py").write_text(
        "def relu(x): return x.clip(0)\ndef sum(x, axis): return x.sum(axis)\n"
    )
    python = ["--python", str(BUILD / "venv/bin/python")]
    for backend in ("npu", "plugin:{}/plugins/libtutorial.so", "python:kernels.py"):
        timers = [
            whole_run(build, cases, "-q", "--backend", backend.format(build), *python)
            for build in builds
        ]
        print_times(f"5,000 small cases, {backend.partition(':')[0]}", timers, 3)
    one = write_cases(op="exp", shape="8")
    print_times("start-up and one case", [whole_run(build, one) for build in builds], 15)


def least_caught(build: Path, op: str, files: list[str], exact: torch.Tensor) -> float:
    """The least relative error of all results at once that fails, to within 3%."""
    command = [str(build / "bin/run-op-test"), "compare", "--op", op, "--output", "0.npy"]
    command += [word for file in files for word in ("--input", file)]
    dtype = np.load(files[0]).dtype
    passing, failing = 2.0**-26, 1.0
    while failing / passing > 1.03:
        error = math.sqrt(passing * failing)
        np.save("0.npy", (exact.numpy() * (1 + error)).astype(dtype))
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            raise RuntimeError(done.stderr)
        passing, failing = (passing, error) if done.returncode else (error, failing)
    return failing


def sharpness(builds: Builds) -> None:
    for op, dtype in itertools.product(FORMULAS, (torch.float32, torch.float16)):
        ratios = []
        for length, (mean, spread) in itertools.product((7, 173, 4096), ((0, 1), (0, 8), (100, 1))):
            files, exact = save_call(op, (torch.randn(4, length) * spread + mean).to(dtype))
            ours, other = (least_caught(build, op, files, exact) for build in builds)
            ratios.append(ours / other)
        print(
            f"least error caught, {op:11} {str(dtype)[6:]}: median {statistics.median(ratios):.2f},"
            f" from {min(ratios):.2f} to {max(ratios):.2f}"
        )


def main() -> None:
    sections = {f.__name__: f for f in (steps, small_cases, formulas, sharpness)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other build's folder")
    parser.add_argument("section", nargs="*", help=f"any of {', '.join(sections)}")
    flags = parser.parse_args()
    if unknown := set(flags.section) - set(sections):
        parser.error(f"no section is named {unknown.pop()}")
    builds = (BUILD, flags.other.resolve())
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in flags.section or sections:
            sections[name](builds)


if __name__ == "__main__":
    main()
