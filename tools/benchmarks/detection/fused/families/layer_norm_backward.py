"""The three gradients of LayerNorm. The reference uses autograd."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    lane_sum,
    narrow_sum,
    rounded,
)

EPS = 1e-5


def inputs(dtype: torch.dtype, rows: int = 16, width: int = 128) -> tuple[Any, ...]:
    grad, x = (torch.randn(rows, width).to(dtype) for _ in range(2))
    return grad, x, torch.randn(width).to(dtype)


def reference(grad: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    with torch.enable_grad():
        leaves = [
            t.detach().float().requires_grad_() for t in (x, weight, torch.zeros_like(weight))
        ]
        y = F.layer_norm(leaves[0], weight.shape, leaves[1], leaves[2], EPS)
        return tuple(t.to(x.dtype) for t in torch.autograd.grad(y, leaves, grad.float()))


def kernel(
    grad: Tensor, x: Tensor, weight: Tensor, *, fault: str = "", lanes: int = 32
) -> tuple[Tensor, ...]:
    g, width = grad.float(), x.shape[1]
    centred = x.float() - lane_sum(x.float(), lanes) / width
    inverse = (lane_sum(centred * centred, lanes) / width + EPS).rsqrt()
    if fault == "saved_inverse_in_bfloat16":
        inverse = rounded(inverse, BF16)
    unit, scaled = centred * inverse, g * weight.float()
    along, mean = (lane_sum(t, lanes) / width for t in (scaled * unit, scaled))
    dx = (scaled - (unit * along + mean)) * inverse
    terms = (g * unit).T
    if fault == "leftover_rows_skip_dweight" and len(x) > 64:
        terms = terms[:, : len(x) // 64 * 64]
    dbias = narrow_sum(g.T, x.dtype, 4) if fault == "atomics_in_16_bits" else lane_sum(g.T, lanes)
    return dx.to(x.dtype), lane_sum(terms, lanes)[:, 0].to(x.dtype), dbias[:, 0].to(x.dtype)


RIGHT = {"by_warps": kernel, "by_blocks": partial(kernel, lanes=256)}
FAULTS = {
    "saved_inverse_in_bfloat16": ("precision", F16),
    "leftover_rows_skip_dweight": ("tails", BF16),
    "atomics_in_16_bits": ("precision", BF16),
}
