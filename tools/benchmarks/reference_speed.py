"""Times reference plus judgement beside PyTorch in float64 plus assert_close, on the same cores.

After tools/test.sh: build/venv/bin/python tools/benchmarks/reference_speed.py [OP...]

The two take turns, and each figure is the median. Loading and start-up are left out of both.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/optest-judge-benchmark"
ROUNDS = 9


@dataclass
class Work:
    op: str
    function: Callable[..., torch.Tensor]
    dtype: torch.dtype
    shape: tuple[int, ...]
    inputs: int = 1


WORK = [
    Work("exp", torch.exp, torch.float32, (2**24,)),
    Work("add", torch.add, torch.float16, (2**24,), 2),
    Work("lgamma", torch.lgamma, torch.float32, (2**24,)),
    Work("sum", lambda x: x.sum(-1), torch.float32, (4096, 4096)),
    Work("softmax", lambda x: x.softmax(-1), torch.float16, (4096, 4096)),
    Work("matmul", torch.matmul, torch.float16, (2048, 2048), 2),
]


def measure(work: Work, folder: Path) -> tuple[float, float]:
    """The median seconds of PyTorch, and ours."""
    inputs = [torch.randn(work.shape).to(work.dtype) for _ in range(work.inputs)]
    # What a sound kernel returns: computed in float32, and rounded once.
    output = work.function(*(x.float() for x in inputs)).to(work.dtype)
    paths = [folder / f"{i}.npy" for i in range(1 + work.inputs)]
    for path, tensor in zip(paths, [output, *inputs], strict=True):
        np.save(path, tensor.numpy())

    theirs, ours = [], []
    pipe = subprocess.PIPE
    with subprocess.Popen([PROGRAM, work.op, *paths], stdin=pipe, stdout=pipe, text=True) as judge:
        assert judge.stdin is not None and judge.stdout is not None
        for _ in range(ROUNDS):
            start = time.perf_counter()
            expected = work.function(*(x.double() for x in inputs))
            torch.testing.assert_close(output, expected, check_dtype=False, rtol=1e-2, atol=1e-2)
            theirs.append(time.perf_counter() - start)
            time.sleep(0.3)  # for the other side's threads to stop spinning
            print(file=judge.stdin, flush=True)
            ours.append(float(judge.stdout.readline()))
            time.sleep(0.1)
    return statistics.median(theirs), statistics.median(ours)


def main() -> None:
    torch.manual_seed(0)
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    for work in WORK:
        if sys.argv[1:] and work.op not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder:
            theirs, ours = measure(work, Path(folder))
        what = f"{work.op} {'x'.join(map(str, work.shape))} {work.dtype}".replace("torch.", "")
        times = f"PyTorch {theirs * 1e3:6.1f} ms, optest {ours * 1e3:6.1f} ms"
        print(f"{what:28} {times}: {theirs / ours:.1f}x", flush=True)


if __name__ == "__main__":
    main()
