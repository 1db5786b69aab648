"""Works out from a step and its exact values what is known of its results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .algebra import lineage_after
from .moves import Cast, Selected
from .replay import tensors_in
from .tape import SIXTEEN_BITS, Buffer, Step

_INHERITED = ("from_floats", "from_ties", "from_bits")
_OF_ANY_ELEMENT = ("noisy", "unrounded", "overflows", "underflows", *_INHERITED)
_OF_EVERY_ELEMENT = ("computed", "discrete")
FLAGS = (*_OF_ANY_ELEMENT, *_OF_EVERY_ELEMENT)

_GROW_FAST = {"exp", "exp2", "expm1", "pow", "sinh", "cosh", "sigmoid", "erfc", "prod", "cumprod"}


def set_flags(step: Step, args: list[Any], results: Sequence[Tensor]) -> None:
    if step.destination is not None:
        _merge(step.destination.buffer, step, args, results[0])
    for view, exact in zip(step.results, results):
        _describe(view.buffer, step, args, exact)


def _describe(buffer: Buffer, step: Step, args: list[Any], exact: Tensor) -> None:
    buffer.noisy = step.makes_noise
    for view in step.operands:
        source = view.buffer
        buffer.noisy |= source.noisy or (step.rounds_operands and view.rounding is not None)
        buffer.from_floats |= source.from_floats
        buffer.from_ties |= source.from_ties
        buffer.from_bits |= source.from_bits
    buffer.from_bits |= step.name.startswith(("bitwise", "__"))
    step.describe(buffer, exact)
    if exact.dtype != torch.float64 or exact.numel() == 0:
        return
    buffer.lineage = lineage_after(step, args, exact)
    narrows = isinstance(step, Cast) and buffer.dtype.itemsize <= step.operands[0].dtype.itemsize
    if (narrows or not isinstance(step, Selected)) and buffer.dtype.itemsize > 1:
        _check_range(buffer, step, args, exact)


def _merge(buffer: Buffer, step: Step, args: list[Any], exact: Tensor) -> None:
    written = Buffer(buffer.dtype, buffer.size)
    _describe(written, step, args, exact)
    for flag in _OF_ANY_ELEMENT:
        setattr(buffer, flag, getattr(buffer, flag) or getattr(written, flag))
    buffer.computed, buffer.discrete = written.computed, written.discrete
    source = step.operands[-1].buffer
    buffer.lineage = source.lineage if step.name == "copy" else written.lineage


def _check_range(buffer: Buffer, step: Step, args: list[Any], exact: Tensor) -> None:
    limits, tape = torch.finfo(buffer.dtype), step.tape
    # Noise can take a value that is near the end of the range past it.
    least, greatest = limits.tiny * 1.02, limits.max * 0.98
    sizes = exact.abs()
    low, high = (bound.item() for bound in sizes.aminmax())
    if not (low > 0 and high < torch.inf):
        operands = [x for argument in args for x in tensors_in(argument) if x.is_floating_point()]
        if high != high and not any(x.isnan().any() for x in operands):
            tape.made_nan = True
        if step.name in _GROW_FAST and not tape.left_double_range:
            lost = (sizes == 0) | sizes.isinf()
            for x in operands:
                lost &= x.isfinite() & (x != 0) if step.pointwise else x.all()
            tape.left_double_range = bool(lost.any())
        sizes.nan_to_num_(1, 1).masked_fill_(sizes == 0, 1)
        low, high = (bound.item() for bound in sizes.aminmax())
    buffer.overflows |= high > greatest
    tape.overflowed |= high > limits.max
    # Rounding to 16 bits knows of subnormals already, so there this matters only for flushing.
    if buffer.dtype not in SIXTEEN_BITS or tape.contract.flushes(buffer.dtype):
        buffer.underflows |= low < least
