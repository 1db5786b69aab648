"""An int8 product, scaled by row and by column, with a bias."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    keep_bits,
)


def inputs(
    dtype: torch.dtype, rows: int = 8, columns: int = 16, depth: int = 64
) -> tuple[Any, ...]:
    a = torch.randint(-128, 128, (rows, depth), dtype=torch.int8)
    b = torch.randint(-128, 128, (depth, columns), dtype=torch.int8)
    return (
        a,
        b,
        torch.rand(rows, 1) / 128,
        torch.rand(columns) / 128,
        torch.randn(columns).to(dtype),
    )


def reference(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, bias: Tensor) -> Tensor:
    return (a.float() @ b.float() * a_scale * b_scale + bias.float()).to(bias.dtype)


def kernel(
    a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, bias: Tensor, *, fault: str = ""
) -> Tensor:
    if fault == "ragged_last_tile_dropped" and a.shape[1] > 64:
        whole = a.shape[1] // 64 * 64
        a, b = a[:, :whole], b[:whole]
    if fault == "negation_of_minus_128_wraps":
        a, b = a.abs().view(torch.uint8)[:, :, None].double(), b * a.sign()[:, :, None]
        total = (a * b).sum(1).float()
    else:
        total = (a.double() @ b.double()).float()
    y = total * (a_scale * b_scale) + bias.float()
    if fault == "truncates_to_bfloat16":
        y = keep_bits(y, 7)
    return y.to(bias.dtype)


RIGHT = {"exact_accumulator": kernel}
FAULTS = {
    "ragged_last_tile_dropped": ("tails", F16),
    "negation_of_minus_128_wraps": ("integers", F16),
    "truncates_to_bfloat16": ("rounding", BF16),
}
