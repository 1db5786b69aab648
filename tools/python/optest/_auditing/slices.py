"""Cuts a large call along an axis on which its results are independent, to bound the memory."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._tracing.operators import operator_of
from .aten import COMPLEX, Arguments

# Elementwise operators that lack PyTorch's tag for it.
_ELEMENTWISE = {"_to_copy", "clone", "copy", "fill", "zero", "zeros_like", "ones_like", "full_like"}
_ELEMENTWISE |= {"masked_fill", "threshold_backward", "gelu_backward", "silu_backward"}


@dataclass(frozen=True)
class Axis:
    """Where it lies in each tensor that has it. An output that is not listed needs the whole."""

    inputs: dict[str, int]
    outputs: dict[str, int] | int  # by name, or one position for all

    def extent(self, arguments: Arguments) -> int:
        """In grouped attention, that of the keys' heads."""
        extents = [arguments.tensors[name].shape[at] for name, at in self.inputs.items()]
        return math.gcd(*(extent for extent in extents if extent != 1)) or 1

    def in_output(self, name: str, rank: int) -> int | None:
        at = self.outputs if isinstance(self.outputs, int) else self.outputs.get(name)
        # Batch norm's statistics have only the channels' axis.
        return None if at is None or rank == 0 else min(at, rank - 1)

    def cut(self, arguments: Arguments, first: int, count: int) -> Arguments:
        tensors, whole = dict(arguments.tensors), self.extent(arguments)
        for name, at in self.inputs.items():
            if group := tensors[name].shape[at] // whole:
                # The tracer works on whole storages, so a view would save nothing.
                tensors[name] = tensors[name].narrow(at, first * group, count * group).clone()
        return Arguments(tensors, arguments.attributes)


def _attribute(arguments: Arguments, name: str, usual: Any = None) -> Any:
    return json.loads(arguments.attributes[name]) if name in arguments.attributes else usual


def size_of(op: Any, arguments: Arguments) -> int:
    """Roughly, the elements of the largest tensor that tracing the call holds."""
    tensors, name = arguments.tensors, operator_of(op).name
    size = max((tensor.numel() for tensor in tensors.values()), default=0)
    if "attention" in name and {"query", "key"} <= tensors.keys():
        return max(size, math.prod(tensors["query"].shape[:-1]) * tensors["key"].shape[-2])
    if name == "convolution":
        x, strides = tensors["input"], math.prod(_attribute(arguments, "stride"))
        return max(size, x.numel() // max(x.shape[1], 1) * len(tensors["weight"]) // strides)
    if name == "embedding_dense_backward":
        rows: int = _attribute(arguments, "num_weights")
        return max(size, rows * tensors["grad_output"].shape[-1])
    shape = _attribute(arguments, "size") or _attribute(arguments, "input_sizes")
    return max(size, math.prod(shape)) if isinstance(shape, list) else size


def axes_of(op: Any, arguments: Arguments) -> Iterator[Axis]:
    """In the order of preference."""
    name, tensors = operator_of(op).name, arguments.tensors
    if not tensors or COMPLEX in arguments.attributes.values():
        return
    rank = max(tensor.dim() for tensor in tensors.values())

    def shared(at: int) -> dict[str, int]:
        """As broadcasting aligns the tensors."""
        return {name: at - rank for name, x in tensors.items() if x.dim() >= rank - at}

    if torch.Tag.pointwise in op.tags or name in _ELEMENTWISE or name.startswith("_foreach_"):
        if "norm" not in name and name != "_foreach_max":
            yield from (Axis(shared(at), at) for at in range(rank))
    elif "softmax" in name:
        along = _attribute(arguments, "dim") % max(rank, 1)
        yield from (Axis(shared(at), at) for at in range(rank) if at != along)
    elif "attention" in name and "query" in tensors and rank == 4:
        for at in (0, 1):
            yield Axis(shared(at) | ({"logsumexp": at} if "logsumexp" in tensors else {}), at)
    elif "batch_norm" in name:
        yield Axis({name: min(1, x.dim() - 1) for name, x in tensors.items() if x.numel()}, 1)
    elif "pool" in name and rank >= 4:
        pooled = 3 if "3d" in name else 2
        yield from (Axis(shared(at), at) for at in range(rank - pooled))
    elif name.startswith("native_layer_norm"):
        rows = rank - len(_attribute(arguments, "normalized_shape"))
        for at in range(rows):
            outputs = {"output0": at} if name.endswith("backward") else at
            yield Axis({name: at for name, x in tensors.items() if x.dim() == rank}, outputs)
    elif name == "convolution":
        yield Axis({"input": 0}, 0)
    elif name == "convolution_backward":
        if _attribute(arguments, "output_mask")[0]:
            yield Axis({"grad_output": 0, "input": 0}, {"output0": 0})
        if _attribute(arguments, "groups") == 1 and not _attribute(arguments, "transposed"):
            yield Axis({"grad_output": 1, "weight": 0}, {"output1": 0, "output2": 0})
    elif name == "embedding_dense_backward":
        yield Axis({"grad_output": -1}, 1)


Arrays = dict[str, Tensor]
# What an array says of the elements of a slice that does not have it.
_ABSENT = {"deviation": 0, "unjudged": 0, "loose_bits": 0, "first": 0, "last": -1, "row": -1}


def not_judged(like: Arrays, axis: int, extent: int) -> Arrays:
    shape = list(like["exact"].shape)
    shape[axis] = extent
    return {
        "exact": like["exact"].new_zeros(()).expand(shape),
        "unjudged": torch.ones((), dtype=torch.int64).expand(shape),
    }


def joined(parts: list[Arrays], axis: int) -> Arrays:
    """framework/traced/traced_output.h says what each array means. Empties the parts."""
    candidates = rows = 0
    for part in parts:
        if "candidates" in part:
            part.update(first=part["first"] + candidates, last=part["last"] + candidates)
            candidates += part["candidates"].numel()
        if "row" in part:
            part["row"] = torch.where(part["row"] < 0, part["row"], part["row"] + rows)
            rows = max(rows, int(part["row"].max()) + 1)
    whole: Arrays = {}
    # "exact" goes last, as it stands in for a missing "low" or "high".
    for name in sorted({name for part in parts for name in part}, key=lambda name: name == "exact"):
        present = [part[name] for part in parts if name in part]
        if name == "coherence":
            whole[name] = torch.stack(present).amax(0)
        elif name == "candidates":
            whole[name] = torch.cat([each.flatten() for each in present])
        else:
            absent = present[0].new_full((), _ABSENT.get(name, 0))
            usual = [absent.expand_as(p["exact"]) if name in _ABSENT else p["exact"] for p in parts]
            whole[name] = torch.cat([p.pop(name, u) for p, u in zip(parts, usual)], axis)
    return whole
