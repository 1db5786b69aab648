"""The gradients of causal attention with shared key heads. The reference uses autograd."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    as_if_dense,
    rounded,
)


def inputs(
    dtype: torch.dtype, group: int = 2, tokens: int = 32, head: Any = (32, 64)
) -> tuple[Any, ...]:
    q, grad = (torch.randn(group, tokens, head).to(dtype) for _ in range(2))
    k, v = (torch.randn(1, tokens, head).to(dtype) for _ in range(2))
    return grad, q, k, v


def _scores(q: Tensor, k: Tensor) -> Tensor:
    future = torch.ones(q.shape[1], q.shape[1], dtype=torch.bool).triu(1)
    scores: Tensor = q @ k.mT * q.shape[-1] ** -0.5
    return scores.masked_fill(future, -torch.inf)


def reference(grad: Tensor, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, ...]:
    with torch.enable_grad():
        q, k, v = (x.detach().float().requires_grad_() for x in (q, k, v))
        gradients = torch.autograd.grad(_scores(q, k).softmax(-1) @ v, (q, k, v), grad.float())
    return tuple(x.to(grad.dtype) for x in gradients)


def kernel(
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    fault: str = "",
    delta_from_output: bool = False,
) -> tuple[Tensor, ...]:
    dtype = q.dtype
    if fault == "gradient_assumed_dense":
        grad = as_if_dense(grad)
    grad, q, k, v = (x.float() for x in (grad, q, k, v))
    p, dp = _scores(q, k).softmax(-1), grad @ v.mT
    delta = (grad * (p @ v) if delta_from_output else p * dp).sum(-1, keepdim=True)
    ds = p * (dp - delta) * q.shape[-1] ** -0.5
    dq, dk, dv = ds @ k, ds.mT @ q, rounded(p, dtype).mT @ grad
    if fault == "last_ragged_tile_skips_dk" and q.shape[1] > 32:
        whole = q.shape[1] // 32 * 32
        dk = ds[:, :whole].mT @ q[:, :whole]
    if fault == "at_most_8_heads_are_summed":
        dv = dv[:8]
    return dq.to(dtype), dk.sum(0, keepdim=True).to(dtype), dv.sum(0, keepdim=True).to(dtype)


RIGHT = {"recomputed": kernel, "delta_from_output": partial(kernel, delta_from_output=True)}
FAULTS = {
    "gradient_assumed_dense": ("layout", F16),
    "last_ragged_tile_skips_dk": ("tails", F16),
    "at_most_8_heads_are_summed": ("groups", BF16),
}
