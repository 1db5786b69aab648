"""Symmetric int8 codes, with one scale for each token."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    rounded,
)


def inputs(dtype: torch.dtype, tokens: int = 8, width: int = 256) -> tuple[Any, ...]:
    return (torch.randn(tokens, width).to(dtype),)


def reference(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-10) / 127
    return (x.float() / scale).round().clamp(-127, 127).to(torch.int8), scale


def kernel(x: Tensor, *, fault: str = "", reciprocal: bool = False) -> tuple[Tensor, Tensor]:
    h = x.float()
    seen = (
        h[:, : x.shape[1] // 32 * 32]
        if fault == "maximum_skips_the_tail" and x.shape[1] > 32
        else h
    )
    greatest = seen.abs().amax(-1, keepdim=True)
    if fault != "zero_row_has_scale_zero":
        greatest = greatest.clamp(min=1e-10)
    scale = greatest * (1 / 127) if reciprocal else greatest / 127
    y = h * (127 / greatest) if reciprocal else h / scale
    if fault == "quotient_in_float16":
        y = rounded(y, F16)
    if fault == "adds_a_half_and_truncates":
        y = (y + 0.5).trunc()
    return y.round().clamp(-127, 127).to(torch.int8), scale


RIGHT = {"divides": kernel, "times_the_reciprocal": partial(kernel, reciprocal=True)}
FAULTS = {
    "maximum_skips_the_tail": ("tails", F16),
    "zero_row_has_scale_zero": ("nothing to reduce", BF16),
    "quotient_in_float16": ("rounding", F16),
    "adds_a_half_and_truncates": ("rounding", BF16),
}
