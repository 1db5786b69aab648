"""Derives the limits of one call by tracing the operator, or the user's reference for it."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from .._checking.values import type_name
from .._protocol import Message, Reply
from .._tracing import CannotTrace, Contract, trace
from . import aten
from .slices import Arrays, Axis, axes_of, joined, not_judged, size_of

# In elements. Tracing holds some twenty doubles for each.
SLICE, LARGEST_WHOLE = 1 << 21, 1 << 24
# Of a call with more slices, this many are judged, spread evenly from the first to the last.
MOST_SLICES = 16

# Given tensors by name, it returns its results by name.
Function = Callable[[dict[str, Tensor]], dict[str, Tensor]]


@dataclass
class OutputLimits:
    dtype: torch.dtype
    arrays: Arrays
    is_argument: bool


@dataclass
class Limits:
    outputs: dict[str, OutputLimits] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)

    def arrays(self) -> list[tuple[str, Tensor]]:
        return [entry for output in self.outputs.values() for entry in output.arrays.items()]

    def describe(self, inputs: list[str]) -> Message:
        """As framework/problem/reference_worker.h has it."""
        outputs = [
            {
                "name": name,
                "dtype": type_name(output.dtype),
                "arrays": [
                    {"name": kind, "dtype": type_name(array.dtype), "shape": list(array.shape)}
                    for kind, array in output.arrays.items()
                ],
                "optional": position > 0,
                **({"writes": inputs.index(name)} if output.is_argument else {}),
            }
            for position, (name, output) in enumerate(self.outputs.items())
        ]
        return {"outputs": outputs, "notes": sorted(self.notes)}


def limits_of_function(
    function: Function, tensors: dict[str, Tensor], contract: Contract, written: Iterable[str] = ()
) -> Limits:
    """Raises Reply, with the status "unsupported", if there are none."""
    if any(tensor.numel() > LARGEST_WHOLE for tensor in tensors.values()):
        raise Reply("unsupported", "it is too large to be traced whole, and can't be sliced")
    inputs = list(tensors)
    results: list[str] = []

    def reference(*given: Tensor) -> list[Tensor]:
        named = function(dict(zip(inputs, given)))
        results[:] = named
        return list(named.values())

    try:
        positions = [inputs.index(name) for name in written]
        traced = trace(reference, list(tensors.values()), contract, written=positions)
    except CannotTrace as error:
        reason = str(error).partition("\n")[0].partition(" (")[0].replace("the reference", "it")
        raise Reply("unsupported", reason) from None
    except Reply:
        raise
    except Exception as error:
        reason = re.split(r"\n|\. ", str(error))[0][:200]
        raise Reply("unsupported", f"on the CPU, {type(error).__name__}: {reason}") from None
    limits = Limits(notes={re.sub(r", by \S+ times", "", note) for note in traced.notes})
    for output in traced.outputs:
        is_argument = output.kind == "argument"
        name = (inputs if is_argument else results)[output.position]
        limits.outputs[name] = OutputLimits(output.dtype, output.arrays, is_argument)
    return limits


def limits_of_operator(op: Any, arguments: aten.Arguments, contract: Contract) -> Limits:
    size = size_of(op, arguments)
    axes = [axis for axis in axes_of(op, arguments) if axis.extent(arguments) > 1]
    # Slices are no use to an operator with an output that needs the whole, while that fits.
    covers_all = bool(axes) and isinstance(axes[0].outputs, int)
    if not axes or size <= (SLICE if covers_all else LARGEST_WHOLE // 2):
        return _whole(op, arguments, contract, size)
    if covers_all:
        return _sliced(op, arguments, contract, axes[0])
    limits = Limits()
    for axis in axes:
        assert not isinstance(axis.outputs, int)
        if not axis.outputs.keys() & limits.outputs.keys():
            part = _sliced(op, arguments, contract, axis)
            limits.outputs |= part.outputs
            limits.notes |= part.notes
    return limits


def _whole(op: Any, arguments: aten.Arguments, contract: Contract, size: int) -> Limits:
    if size > LARGEST_WHOLE:
        raise Reply("unsupported", "it is too large to be traced whole, and can't be sliced")

    def function(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        named = replace(arguments, tensors=tensors).keywords(op, torch.device("cpu"))
        if aten.is_random(op, named):
            raise Reply("invalid", f"this call of {op.name()} is random, so it can't be judged")
        return aten.results_of(op, aten.call(op, named))

    written = [n for n in arguments.tensors if n.partition(".")[0] in aten.written_arguments(op)]
    return limits_of_function(function, arguments.tensors, contract, written)


def _sliced(op: Any, arguments: aten.Arguments, contract: Contract, axis: Axis) -> Limits:
    extent, size = axis.extent(arguments), size_of(op, arguments)
    step = max(1, extent * SLICE // size)
    firsts = range(0, extent, step)
    # Each may be cut again along the next axis, and then counts as several.
    count = max(1, min(len(firsts), MOST_SLICES * SLICE * len(firsts) // size))
    chosen = {firsts[round(i * (len(firsts) - 1) / max(count - 1, 1))] for i in range(count)}
    limits = Limits()
    parts: dict[str, list[Arrays]] = {}
    for first in firsts:
        length = min(step, extent - first)
        if first in chosen:
            cut = axis.cut(arguments, first, length)
            if isinstance(axis.outputs, int):
                last = limits_of_operator(op, cut, contract)
            else:
                last = _whole(op, cut, contract, size_of(op, cut))
            last_length = length
            gc.collect()  # a trace leaves cycles, too few to wake the collector but large
            limits.notes |= last.notes
        for name, output in last.outputs.items():
            shape = output.arrays["exact"].shape
            at = axis.in_output(name, len(shape))
            if at is None:
                continue
            arrays = output.arrays
            if first not in chosen:
                arrays = not_judged(arrays, at, shape[at] // last_length * length)
            parts.setdefault(name, []).append(arrays)
            limits.outputs.setdefault(name, output)
    for name, output in limits.outputs.items():
        at = axis.in_output(name, output.arrays["exact"].dim())
        assert at is not None
        output.arrays = joined(parts[name], at)
    if len(chosen) < len(firsts):
        limits.notes.add("the call is so large that only some of its slices were judged")
    return limits
