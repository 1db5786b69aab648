"""Every figure of speed and memory in docs/figures.md, with the peer measured in the same run.

After tools/test.sh: build/venv/bin/python tools/benchmarks/speed.py [SECTION...] [--op OP]
The peer is PyTorch in float64 plus assert_close, with its heap kept. The two take turns, and each
figure is a median.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAM = BUILD / "bin/run-op-test"
ROUNDS = 7
# Without these, most of PyTorch's time is page faults on its temporaries.
KEPT_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}


@dataclass(frozen=True)
class Work:
    op: str
    function: Callable[..., torch.Tensor]
    dtype: torch.dtype
    shape: tuple[int, ...]
    inputs: int = 1

    def __str__(self) -> str:
        return f"{self.op} {'x'.join(map(str, self.shape))} {self.dtype}".replace("torch.", "")

    def save(self) -> list[str]:
        """The output and the inputs, as files. The output is a sound kernel's."""
        inputs = [torch.randn(self.shape).to(self.dtype) for _ in range(self.inputs)]
        output = self.function(*(x.float() for x in inputs)).to(self.dtype)
        for i, tensor in enumerate([output, *inputs]):
            np.save(f"{i}.npy", tensor.numpy())
        return [f"{i}.npy" for i in range(1 + self.inputs)]

    def peer(self, output: torch.Tensor, *inputs: torch.Tensor) -> None:
        expected = self.function(*(x.double() for x in inputs))
        torch.testing.assert_close(output, expected, check_dtype=False, rtol=1e-2, atol=1e-2)


attend = torch.nn.functional.scaled_dot_product_attention
WORK = {
    "exp": Work("exp", torch.exp, torch.float32, (2**24,)),
    "add": Work("add", torch.add, torch.float16, (2**24,), 2),
    "lgamma": Work("lgamma", torch.lgamma, torch.float32, (2**24,)),
    "sum": Work("sum", lambda x: x.sum(-1), torch.float32, (4096, 4096)),
    "softmax": Work("softmax", lambda x: x.softmax(-1), torch.float16, (4096, 4096)),
    "matmul": Work("matmul", torch.matmul, torch.float16, (2048, 2048), 2),
    "attention": Work("attention", attend, torch.float16, (1, 8, 2048, 128), 3),
}
PRODUCTS = ("matmul", "attention")
Timer = Callable[[], float]


def timed(action: Callable[[], object]) -> Timer:
    def run() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return run


def in_turns(*timers: Timer, rounds: int = ROUNDS) -> list[float]:
    samples: list[list[float]] = [[] for _ in timers]
    for _ in range(rounds):
        for timer, seconds in zip(timers, samples, strict=True):
            seconds.append(timer())
            time.sleep(0.3)  # for that side's threads to stop spinning
    return [statistics.median(seconds) for seconds in samples]


@contextmanager
def step(name: str, op: str, files: list[str], threads: int = 0) -> Iterator[Timer]:
    """One of the steps of judge_benchmark.cc, in a process that stays alive between turns."""
    environment = {**os.environ, **({"OMP_NUM_THREADS": str(threads)} if threads else {})}
    command = [str(BUILD / "bin/optest-judge-benchmark"), name, op, *files]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as process:

        def run() -> float:
            assert process.stdin is not None and process.stdout is not None
            print(file=process.stdin, flush=True)
            seconds, in_model = map(float, process.stdout.readline().split())
            if name == "sweep":
                print(f"  of which ours: {seconds - in_model:.1f} s")
            return seconds

        yield run


def program(*arguments: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a run, which must pass."""
    start = time.perf_counter()
    # Through GNU time: a child of this process would inherit its peak.
    done = subprocess.run(["time", "-f", "%M", PROGRAM, *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stdout[-2000:] + done.stderr)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e6


def load(files: list[str]) -> list[torch.Tensor]:
    return [torch.from_numpy(np.load(file)) for file in files]


def judge_one(work: Work) -> None:
    files = work.save()
    tensors = load(files)
    wide = [x.double() for x in tensors[1:]]
    compare = ["compare", "--op", work.op, "--output", files[0]]
    compare += ["--output", "none"] if work.op == "attention" else []  # no lse
    compare += [word for file in files[1:] for word in ("--input", file)]
    with step("judge", work.op, files) as ours, step("read", work.op, files) as reading:
        limit = timed(lambda: work.function(*wide)) if work.op in PRODUCTS else reading
        peer, judged, least, loading, whole = in_turns(
            timed(lambda: work.peer(*tensors)),
            ours,
            limit,
            timed(lambda: work.peer(*load(files))),
            lambda: program(*compare)[0],
        )
    print(
        f"{work!s:28} PyTorch {peer * 1e3:4.0f} ms, optest {judged * 1e3:5.1f} ms: "
        f"{peer / judged:4.1f}x"
        f" (limit {least * 1e3:.1f} ms); from files {loading * 1e3:4.0f} and {whole * 1e3:3.0f} "
        f"ms: {loading / whole:4.1f}x, {program(*compare)[1]:.0f} MB"
    )


def judging(works: list[Work]) -> None:
    for work in works:
        judge_one(work)


def threads(works: list[Work]) -> None:
    for work in (work for work in works if work.op in ("exp", "matmul")):
        files = work.save()
        with step("judge", work.op, files, 1) as one, step("judge", work.op, files, 2) as two:
            alone, together = in_turns(one, two)
        print(f"{work!s:28} two threads are {alone / together:.2f}x one")


def model(_: list[Work]) -> None:
    add = replace(WORK["add"], dtype=torch.float32)
    for name, work, amount, unit in (
        ("model", add, 2**24 / 1e6, "million elements/s"),
        ("model", WORK["matmul"], 2 * 2048**3 / 1e9, "GFLOP/s"),
        ("fill", WORK["exp"], 2**24 / 1e6, "million values/s"),
    ):
        with step(name, work.op, work.save()) as timer:
            print(f"{name} {work!s:28} {amount / in_turns(timer, rounds=5)[0]:.0f} {unit}")


def sweep(_: list[Work]) -> None:
    with step("sweep", "exp", replace(WORK["exp"], shape=(1,)).save()) as timer:
        print(f"sweep of exp float32 on the NPU model: {timer():.1f} s")


def write_cases(**fields: object) -> str:
    Path("cases.json").write_text(json.dumps({"case": fields}))
    return "cases.json"


def small_cases(_: list[Work]) -> None:
    Path("kernels.py").write_text(
        "import numpy as np\ndef relu(x): return np.maximum(x, 0)\ndef sum(x, axis): return "
        "x.sum(axis)\n"
    )
    shapes = [f"{rows}x{columns}" for rows in range(1, 51) for columns in range(1, 51)]
    for backend in ("npu", "python:kernels.py", f"plugin:{BUILD}/plugins/libtutorial.so"):
        cases = write_cases(op=["relu", "sum"], shape=shapes)
        seconds = program(cases, "-q", "--backend", backend, "--python", sys.executable)[0]
        print(f"small cases, {backend.split(':')[0]:7} {2 * len(shapes) / seconds:.0f} a second")
    for copies in (1, 10):
        cases = write_cases(op=["relu", "sum"], shape=shapes, cores=list(range(1, copies + 1)))
        seconds, peak = program(cases, "-q")
        print(f"{copies * 2 * len(shapes)} cases: {seconds:.2f} s, {peak:.0f} MB")
    one = write_cases(op="exp", shape="8")
    print(f"start-up and one case: {in_turns(lambda: program(one)[0])[0] * 1e3:.0f} ms")
    check = ["check", "--op", "sum", "--dtype", "float32", "--backend", "python:kernels.py"]
    print(f"check of a NumPy sum: {program(*check, '--python', sys.executable)[0]:.1f} s")


def growth(works: list[Work]) -> None:
    """Whole runs on the NPU model, at the size above and at ten times the work."""
    for work in (work for work in works if work.op != "attention"):
        for times in (1, 10):
            shape = (work.shape[0] * times, *work.shape[1:])
            shapes = [
                "x".join(map(str, s)) for s in (shape, work.shape if work.op == "matmul" else shape)
            ]
            elements = int(np.prod(shape))
            held = {"sum": elements, "matmul": 2 * elements + 2048**2}.get(
                work.op, (work.inputs + 1) * elements
            )
            tensors = held * work.dtype.itemsize / 1e6
            cases = write_cases(
                op=work.op, dtype=str(work.dtype)[6:], shape=", ".join(shapes[: work.inputs])
            )
            seconds, peak = program(cases)
            print(
                f"{replace(work, shape=shape)!s:30} {seconds:6.2f} s, {peak:5.0f} MB for "
                f"tensors of {tensors:.0f} MB"
            )


def huge(_: list[Work]) -> None:
    """A tensor past 2^31 elements, right and then with its last element wrong."""
    count = 2**31 + 173
    seconds, peak = program(write_cases(op="neg", dtype="int8", shape=str(count)))
    print(
        f"neg {count} int8 on the NPU model: {seconds:.1f} s, {peak:.0f} MB for tensors of "
        f"{2 * count / 1e6:.0f} MB"
    )
    with Path("x.bin").open("wb") as x, Path("y.bin").open("wb") as y:
        x.truncate(count)
        y.seek(count - 1)
        y.write(b"\1")
    files = ["--input", f"x.bin:int8:{count}", "--output", f"y.bin:int8:{count}"]
    done = subprocess.run(
        [PROGRAM, "compare", "--op", "neg", *files], capture_output=True, text=True
    )
    print("with the last one wrong:", *map(str.strip, done.stdout.splitlines()[1:3]), sep="\n  ")


def main() -> None:
    # glibc reads these at start-up. They are for the peer alone, and not for our programs.
    if not KEPT_HEAP.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **KEPT_HEAP})
    for name in KEPT_HEAP:
        del os.environ[name]
    sections = {f.__name__: f for f in (judging, threads, model, sweep, small_cases, growth, huge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", nargs="*", choices=list(sections))
    parser.add_argument("--op", action="append", choices=list(WORK))
    flags = parser.parse_args()
    torch.manual_seed(0)
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in flags.section or sections:
            sections[name]([WORK[op] for op in flags.op or WORK])
            sys.stdout.flush()


if __name__ == "__main__":
    main()
