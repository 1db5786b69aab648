"""The fused kernels of the benchmark.

Each module under families/ has:

- `reference` and `inputs`, as `check --reference` takes them;
- `kernel`, which is right unless its keyword `fault` names one of `FAULTS`;
- `FAULTS`: for each fault, its kind and the type that it is tried in;
- `RIGHT`: right kernels, by name;
- optionally `DTYPES`, the types that the right kernels are tried in, and `BACKWARD`.
"""

from __future__ import annotations

import fnmatch
import importlib
import os
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from . import families

Function = Callable[..., Any]

os.environ["TRITON_INTERPRET"] = "1"  # read when a Triton kernel is defined


@dataclass(frozen=True)
class Kernel:
    name: str  # family/kernel
    function: Function
    reference: Function
    inputs: Function
    dtypes: tuple[torch.dtype, ...]
    backward: bool
    kind: str  # of the fault; empty for a right kernel

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]


def _kernels_of(family: str) -> Iterator[Kernel]:
    module = importlib.import_module(f"{families.__name__}.{family}")
    backward = getattr(module, "BACKWARD", False)
    make = partial(Kernel, reference=module.reference, inputs=module.inputs, backward=backward)
    dtypes = getattr(module, "DTYPES", (torch.float32, torch.float16, torch.bfloat16))
    for name, function in module.RIGHT.items():
        yield make(f"{family}/{name}", function, dtypes=dtypes, kind="")
    for name, (kind, dtype) in module.FAULTS.items():
        function = partial(module.kernel, fault=name)
        yield make(f"{family}/{name}", function, dtypes=(dtype,), kind=kind)


def kernels(globs: Sequence[str] = ("*",)) -> list[Kernel]:
    """Those whose name or family matches. Only the families that can match are imported."""
    globs = [glob if "/" in glob else f"{glob}/*" for glob in globs]
    return [
        kernel
        for family in pkgutil.iter_modules(families.__path__)
        if any(fnmatch.fnmatch(family.name, glob.partition("/")[0]) for glob in globs)
        for kernel in _kernels_of(family.name)
        if any(fnmatch.fnmatch(kernel.name, glob) for glob in globs)
    ]
