"""Softmax of scaled scores, under an additive mask of 0 and -inf. The last key is never masked."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    lane_sum,
    online_softmax_step,
)


def inputs(dtype: torch.dtype, rows: int = 8, keys: int = 128) -> tuple[Any, ...]:
    left_padding = torch.arange(keys) < torch.randint(0, keys, (rows, 1))
    mask = torch.zeros(rows, keys).masked_fill(left_padding, -torch.inf)
    return torch.randn(rows, keys).to(dtype), mask.to(dtype), 0.125


def reference(x: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (x.float() * scale + mask.float()).softmax(-1).to(x.dtype)


def kernel(x: Tensor, mask: Tensor, scale: float, *, fault: str = "") -> Tensor:
    s = torch.add(mask.float(), x.float(), alpha=scale)
    top, total = torch.full((len(x), 1), -torch.inf), torch.zeros(len(x), 1)
    for part in s.split(256, 1):
        p, rescale, top = online_softmax_step(
            part, top, guarded=fault != "leading_tile_of_minus_inf"
        )
        total = total * rescale + lane_sum(p)
    shifted = (s - top).clamp(min=-10) if fault == "exponent_clamped" else s - top
    return (shifted.exp() * total.reciprocal()).to(x.dtype)


RIGHT = {"online": kernel}
FAULTS = {
    "leading_tile_of_minus_inf": ("NaN and infinity", F16),
    "exponent_clamped": ("approximation", BF16),
}
