"""Attention under a boolean mask that the heads share. A wholly masked row gives zeros."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    as_if_dense,
    online_softmax_step,
    rounded,
)


def inputs(
    dtype: torch.dtype,
    batch: int = 2,
    heads: int = 2,
    queries: int = 16,
    keys: int = 32,
    head: Any = (32, 64),
) -> tuple[Any, ...]:
    q = torch.randn(batch, heads, queries, head).to(dtype)
    k, v = (torch.randn(batch, heads, keys, head).to(dtype) for _ in range(2))
    return q, k, v, torch.rand(batch, 1, queries, keys) > 0.3


def reference(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, mask)


def kernel(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, *, fault: str = "") -> Tensor:
    if fault == "mask_assumed_dense":
        mask = as_if_dense(mask)
    s: Tensor = q.float() @ k.float().mT * q.shape[-1] ** -0.5
    if fault == "masks_by_multiplying":
        p = (s - s.amax(-1, keepdim=True)).exp() * mask
    elif fault == "masked_row_averages_v":
        p = s.masked_fill(~mask, torch.finfo(F32).min).softmax(-1)
    else:
        p, _, _ = online_softmax_step(s.masked_fill(~mask, -torch.inf), torch.tensor(-torch.inf))
    total = p.sum(-1, keepdim=True)
    return (rounded(p, q.dtype) @ v.float() / total.masked_fill(total == 0, 1)).to(q.dtype)


def in_double(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    return reference(q.double(), k.double(), v.double(), mask).to(q.dtype)


RIGHT = {"one_pass": kernel, "in_double": in_double}
FAULTS = {
    "masked_row_averages_v": ("nothing to reduce", F16),
    "masks_by_multiplying": ("NaN and infinity", F32),
    "mask_assumed_dense": ("layout", BF16),
}
