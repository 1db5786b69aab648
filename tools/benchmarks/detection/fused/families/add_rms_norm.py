"""A residual sum and its RMSNorm, as Llama's layers have it."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    keep_bits,
    lane_sum,
    narrow_sum,
    rounded,
)

EPS = 1e-6


def inputs(dtype: torch.dtype, tokens: int = 8, width: int = 256) -> tuple[Any, ...]:
    x, residual = (torch.randn(tokens, width).to(dtype) for _ in range(2))
    return x, residual, torch.randn(width).to(dtype)


def reference(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    h = x + residual
    normalised = h.float() * torch.rsqrt(h.float().pow(2).mean(-1, keepdim=True) + EPS)
    return weight * normalised.to(x.dtype), h


def kernel(
    x: Tensor,
    residual: Tensor,
    weight: Tensor,
    *,
    fault: str = "",
    round_sum: bool = False,
    lanes: int = 32,
) -> tuple[Tensor, Tensor]:
    width = x.shape[-1]
    if fault == "residual_with_strides_of_x":
        residual = residual.as_strided(x.shape, x.stride())
    if fault == "weight_address_rounded_down":
        excess = weight.data_ptr() % 16 // weight.element_size()
        weight = weight.as_strided(
            weight.shape, weight.stride(), max(int(weight.storage_offset()) - excess, 0)
        )
    h = (x + residual).float() if round_sum else x.float() + residual.float()
    squares = rounded(h * h, x.dtype) if fault == "squares_in_float16" else h * h
    if fault == "no_remainder_loop" and width > 8:
        squares = squares[:, : width // 8 * 8]
    if fault == "width_768_sums_512" and width == 768:
        squares = squares[:, :512] * 1.5
    total = lane_sum(squares, lanes)
    if fault == "total_in_bfloat16":
        total = narrow_sum(squares, BF16, 8)
    mean = total / width
    scale = 1 / (mean.sqrt() + EPS) if fault == "eps_outside_the_root" else (mean + EPS).rsqrt()
    if fault == "rsqrt_of_12_bits":
        scale = keep_bits(scale, 12)
    return (h * scale * weight.float()).to(x.dtype), h.to(x.dtype)


def weight_first(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    h = x + residual
    rms = (lane_sum(h.float().square(), 256) * (1 / x.shape[-1]) + EPS).sqrt()
    return (h.float() * weight.float() / rms).to(x.dtype), h


def pytorch(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return F.rms_norm(x + residual, weight.shape, weight, EPS), x + residual


RIGHT = {
    "in_float32": kernel,
    "rounded_sum": partial(kernel, round_sum=True, lanes=8),
    "weight_first": weight_first,
    "pytorch": pytorch,
}
FAULTS = {
    "residual_with_strides_of_x": ("strides", BF16),
    "weight_address_rounded_down": ("alignment", F16),
    "squares_in_float16": ("range", F16),
    "no_remainder_loop": ("tails", BF16),
    "width_768_sums_512": ("specialisation", F16),
    "total_in_bfloat16": ("precision", BF16),
    "eps_outside_the_root": ("conventions", F32),
    "rsqrt_of_12_bits": ("approximation", F32),
}
