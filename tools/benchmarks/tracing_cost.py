"""What tracing one case costs, in runs of its reference in float64.

After tools/test.sh: PYTHONPATH=tools/python build/venv/bin/python tools/benchmarks/tracing_cost.py
"""

from __future__ import annotations

import argparse
import inspect
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from detection.fused.catalogue import kernels
from optest._tracing import trace
from torch.overrides import TorchFunctionMode
from torch.profiler import profile
from torch.utils._pytree import tree_map_only

CASES: dict[str, dict[str, int]] = {
    "add_rms_norm": {"tokens": 256, "width": 4096},
    "attention": {"queries": 512, "head": 64},
    "cross_entropy": {"rows": 32, "classes": 32000},
    "conv2d": {"channels": 64, "filters": 64, "height": 56, "width": 56},
    "rope": {"tokens": 512, "heads": 16},
    "router": {"tokens": 4096, "experts": 128, "k": 8},
    "int8_quantizer": {"tokens": 256, "width": 4096},
    "int4_matmul": {"tokens": 128, "columns": 1024, "groups": 16},
}


class InFloat64(TorchFunctionMode):
    """Keeps a reference's own casts from narrowing it again."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.Tensor.float:
            return args[0].double()
        return function(*args, **kwargs or {})


def usual_sizes(inputs: Callable[..., Any]) -> dict[str, Any]:
    sizes = list(inspect.signature(inputs).parameters.values())[1:]
    return {x.name: x.default[0] if isinstance(x.default, tuple) else x.default for x in sizes}


def widened(args: Sequence[Any]) -> Any:
    return tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, args)


def seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def peak_bytes(work: Callable[[], Any]) -> int:
    with profile(profile_memory=True) as profiler:
        work()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    held = peak = 0
    for event in sorted(events, key=lambda e: e.start_ns()):
        held += event.nbytes()
        peak = max(peak, held)
    return peak


def measure(family: str, dtype: torch.dtype, sizes: dict[str, int], repeats: int) -> str:
    kernel = kernels([family])[0]
    torch.manual_seed(0)
    args = kernel.inputs(dtype, **usual_sizes(kernel.inputs) | sizes)

    def plain() -> Any:
        with InFloat64():
            return kernel.reference(*widened(args))

    def traced() -> Any:
        return trace(kernel.reference, args)

    outputs = sum(output.plain.numel() for output in traced().outputs)
    pairs = [(seconds(plain), seconds(plain), seconds(traced))[1:] for _ in range(repeats)]
    one, all_ = (statistics.median(times) for times in zip(*pairs, strict=True))
    allowed = peak_bytes(plain) + 4 * 8 * outputs
    return (
        f"| {family} | {str(dtype).removeprefix('torch.')} | {1e3 * one:.2f} ms "
        f"| {1e3 * all_:.1f} ms | {all_ / one:.0f} | {peak_bytes(traced) / allowed:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(CASES))
    parser.add_argument("--small", action="store_true", help="at the usual sizes of `inputs`")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| Reference | Type | One run | Traced | Runs | Memory over its target |")
    print("|---|---|---|---|---|---|")
    for family in options.families:
        for dtype in (torch.float32, torch.float16):
            sizes = {} if options.small else CASES.get(family, {})
            print(measure(family, dtype, sizes, options.repeats), flush=True)


if __name__ == "__main__":
    main()
