"""LayerNorm with a scale and a shift for each sample, as diffusion transformers have it."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    lane_sum,
    padded,
)

EPS = 1e-5


def inputs(
    dtype: torch.dtype, batch: int = 2, tokens: int = 4, width: int = 256
) -> tuple[Any, ...]:
    scale, shift = (torch.randn(batch, 1, width).to(dtype) for _ in range(2))
    return torch.randn(batch, tokens, width).to(dtype), scale, shift


def reference(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], eps=EPS) * (1 + scale) + shift


def _modulate(centred: Tensor, variance: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return (centred * (variance + EPS).rsqrt() * (1 + scale.float()) + shift.float()).to(
        scale.dtype
    )


def kernel(x: Tensor, scale: Tensor, shift: Tensor, *, fault: str = "") -> Tensor:
    h, width = x.float(), x.shape[-1]
    if fault == "short_samples_share_a_scale" and x.shape[1] < 4:
        scale = scale[:1]
    mean = lane_sum(h) / width
    spread = padded(h, 64) if fault == "padding_enters_the_variance" else h
    variance = lane_sum((spread - mean).square()) / width
    if fault == "variance_from_raw_moments":
        variance = (lane_sum(h * h) / width - mean * mean).clamp(min=0)
    if fault == "unbiased_variance":
        variance = variance * width / max(width - 1, 1)
    return _modulate(h - mean, variance, scale, shift)


def welford(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    count, mean, squares = 0, torch.zeros(()), torch.zeros(())
    for part in x.float().split(512, -1):
        size, own = part.shape[-1], part.mean(-1, keepdim=True)
        delta, share = own - mean, size / (count + size)
        squares = squares + lane_sum((part - own).square()) + delta * delta * (count * share)
        count, mean = count + size, mean + delta * share
    return _modulate(x.float() - mean, squares / count, scale, shift)


RIGHT = {"two_pass": kernel, "welford": welford}
FAULTS = {
    "variance_from_raw_moments": ("range", F32),
    "padding_enters_the_variance": ("tails", F16),
    "unbiased_variance": ("conventions", BF16),
    "short_samples_share_a_scale": ("layout", F16),
}
