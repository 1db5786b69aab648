"""Traces every operator that PyTorch's own tests describe, on their sample inputs.

An operator run plainly must pass without a wider limit, and scaled by 1 + 2^-11 in float32 it
must fail. Prints each operator that falls short, and the totals.
"""

from __future__ import annotations

import argparse
import collections
import fnmatch
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from optest._tracing import CannotTrace, Trace, trace
from torch.testing._internal.common_methods_invocations import op_db

from .judge import failure

SCALE = 1 + 2.0**-11


def spaced(samples: list[Any], count: int) -> list[Any]:
    """The last samples tend to be the least trivial, so the choice starts there."""
    return samples[:: -max(1, len(samples) // count)][:count]


def traced(function: Any, sample: Any, backward: bool) -> Trace:
    def reference(x: Any, args: Any, kwargs: Any) -> Any:
        return function(x, *args, **kwargs)

    arguments = sample.input, sample.args, sample.kwargs
    if not backward:
        return trace(reference, arguments)
    results = [y for y in torch.utils._pytree.tree_leaves(reference(*arguments)) if y is not None]
    upstream = [torch.randn_like(y) if getattr(y, "requires_grad", 0) else None for y in results]
    return trace(reference, arguments, upstream=upstream)


def findings(info: Any, dtype: torch.dtype, backward: bool, count: int) -> Iterator[tuple[str, str]]:
    """What falls short, each with a detail."""
    tried = caught = False
    torch.manual_seed(0)
    for sample in spaced(list(info.sample_inputs("cpu", dtype, requires_grad=backward)), count):
        try:
            found = traced(info.op, sample, backward)
        except CannotTrace as error:
            yield "random" if error.random else "unaccounted", str(error).partition("\n")[0]
            continue
        except Exception as error:
            yield "raised", repr(error)
            continue
        if found.notes:
            yield "widened", f"{found.notes[0]}: {sample.summary()}"
        for output in found.outputs:
            if why := failure(output, output.plain):
                yield "rejected", f"{why}: {sample.summary()}"
            if output.dtype == torch.float32 and output.plain.nan_to_num(0, 0, 0).any():
                tried = True
                caught |= failure(output, output.plain * SCALE) is not None
    if tried and not caught:
        yield "missed", "every scaled result passed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"])
    parser.add_argument("--dtype", default="float32", type=partial(getattr, torch))
    parser.add_argument("--backward", action="store_true")
    parser.add_argument("--samples", type=int, default=4, help="for each operator")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    totals: collections.Counter[str] = collections.Counter()
    for info in op_db:
        supported = info.supported_backward_dtypes if options.backward else info.supported_dtypes
        named = any(fnmatch.fnmatch(info.full_name, name) for name in options.names)
        if not named or options.dtype not in supported("cpu"):
            continue
        found = dict(findings(info, options.dtype, options.backward, options.samples))
        totals.update(["operators", *(found or ["sound"])])
        for kind, detail in found.items():
            print(f"{kind:12}{info.full_name}: {detail[:260]}", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in totals.most_common()))


if __name__ == "__main__":
    main()
