"""A mixture of experts' gate: softmax, the top k, and their weights made to sum to 1."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    padded,
    rounded,
)


def inputs(
    dtype: torch.dtype,
    tokens: int = 16,
    experts: Any = (8, 60, 128),
    k: Any = (2, 8, 1),
    renormalize: Any = (True, False),
) -> tuple[Any, ...]:
    return torch.randn(tokens, experts).to(dtype), k, renormalize


def reference(logits: Tensor, k: int, renormalize: bool) -> tuple[Tensor, Tensor]:
    weights, experts = logits.float().softmax(-1).topk(k)
    return weights / weights.sum(-1, keepdim=True) if renormalize else weights, experts.int()


def kernel(
    logits: Tensor, k: int, renormalize: bool, *, fault: str = "", last_tie_wins: bool = False
) -> tuple[Tensor, Tensor]:
    """Takes the greatest that is left, k times."""
    h = logits.float()
    p = (padded(h, 32) if fault == "padding_joins_the_softmax" else h).softmax(-1)[:, : h.shape[1]]
    left = rounded(p, BF16) if fault == "ranks_in_bfloat16" else p.clone()
    chosen = []
    for _ in range(k):
        best = (
            h.shape[1] - 1 - left.flip(1).argmax(1, True) if last_tie_wins else left.argmax(1, True)
        )
        chosen.append(best)
        if fault == "ties_are_struck_out_together":
            left = left.masked_fill(left == left.gather(1, best), -1)
        else:
            left = left.scatter(1, best, 0 if fault == "struck_out_with_zero" else -1)
    experts = torch.cat(chosen, 1)
    weights = p.gather(1, experts)
    if renormalize and not (
        fault == "top_8_of_128_not_renormalised" and (k, h.shape[1]) == (8, 128)
    ):
        weights = weights * weights.sum(-1, keepdim=True).reciprocal()
    return weights, experts.int()


def ranks_the_logits(logits: Tensor, k: int, renormalize: bool) -> tuple[Tensor, Tensor]:
    top, experts = (x[:, :k] for x in logits.float().sort(descending=True, stable=True))
    weights = top.softmax(-1) if renormalize else logits.float().softmax(-1).gather(1, experts)
    return weights, experts.int()


RIGHT = {
    "first_tie_wins": kernel,
    "last_tie_wins": partial(kernel, last_tie_wins=True),
    "ranks_the_logits": ranks_the_logits,
}
FAULTS = {
    "ties_are_struck_out_together": ("repeats", F16),
    "struck_out_with_zero": ("repeats", F32),
    "ranks_in_bfloat16": ("precision", F32),
    "padding_joins_the_softmax": ("tails", F16),
    "top_8_of_128_not_renormalised": ("specialisation", BF16),
}
