"""A product with packed 4-bit weights, which have a scale and a zero point for each group."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    rounded,
)

DTYPES = (F16, BF16)


def inputs(
    dtype: torch.dtype,
    tokens: int = 4,
    columns: int = 16,
    groups: int = 2,
    group: Any = (64, 32, 256),
) -> tuple[Any, ...]:
    x = torch.randn(tokens, groups * group).to(dtype)
    packed = torch.randint(0, 256, (columns, groups * group // 2), dtype=torch.uint8)
    scales = (torch.rand(columns, groups) / 16).to(dtype)
    return x, packed, scales, torch.randint(0, 16, (columns, groups), dtype=torch.uint8)


def _codes(packed: Tensor, groups: int) -> Tensor:
    return torch.stack([packed & 15, packed >> 4], -1).reshape(len(packed), groups, -1)


def reference(x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    steps = _codes(packed, scales.shape[1]).to(x.dtype) - zeros[..., None].to(x.dtype)
    return x @ (steps * scales[..., None]).flatten(1).T


def kernel(x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor, *, fault: str = "") -> Tensor:
    groups = scales.shape[1]
    codes = _codes(packed, groups).float()
    if fault == "zero_point_once_for_each_tile" and codes.shape[-1] < 64:
        zeros = zeros[:, torch.arange(groups) // 2 * 2]
    if fault == "zero_point_15_wraps":
        zeros = ((zeros + 1) & 15).float() - 1
    weights = rounded((codes - zeros[..., None]) * scales.float()[..., None], x.dtype).flatten(1)
    if fault == "large_batch_path_drops_a_group" and len(x) > 64 and groups > 1:
        weights[:, -codes.shape[-1] :] = 0
    return (x.float() @ weights.T).to(x.dtype)


def scaled_after_each_group(x: Tensor, packed: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    steps = _codes(packed, scales.shape[1]).float() - zeros[..., None]
    sums = torch.einsum("tgk,cgk->tcg", x.float().unflatten(1, steps.shape[1:]), steps)
    return (sums * scales.float()).sum(-1).to(x.dtype)


RIGHT = {"dequantised_first": kernel, "scaled_after_each_group": scaled_after_each_group}
FAULTS = {
    "zero_point_once_for_each_tile": ("groups", F16),
    "zero_point_15_wraps": ("encodings", F16),
    "large_batch_path_drops_a_group": ("specialisation", BF16),
}
