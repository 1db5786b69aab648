"""Each token times the weights of its expert, and the count of each expert's tokens."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    keep_bits,
)


def inputs(
    dtype: torch.dtype, tokens: int = 32, experts: int = 4, depth: int = 32, columns: int = 16
) -> tuple[Any, ...]:
    x, weights = torch.randn(tokens, depth), torch.randn(experts, depth, columns)
    return x.to(dtype), weights.to(dtype), torch.randint(0, experts, (tokens,))


def reference(x: Tensor, weights: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    return (x[:, None] @ weights[chosen])[:, 0], torch.bincount(chosen, minlength=len(weights))


def kernel(
    x: Tensor, weights: Tensor, chosen: Tensor, *, fault: str = "", splits: int = 1
) -> tuple[Tensor, Tensor]:
    """Sorts the tokens by expert, and takes one product for each."""
    order, counts = chosen.argsort(stable=True), torch.bincount(chosen, minlength=len(weights))
    x, dtype = x.float(), x.dtype
    if fault == "tf32":
        x, weights = keep_bits(x, 10), keep_bits(weights, 10)
    y = torch.zeros(len(x), weights.shape[2])
    for expert, rows in enumerate(order.split(counts.tolist())):
        if not len(rows):
            if fault == "stops_at_an_empty_expert":
                break
            continue
        if fault == "an_expert_holds_128_tokens":
            rows = rows[:128]
        for a, b in zip(x[rows].chunk(splits, 1), weights[expert].chunk(splits), strict=True):
            y[rows] += a @ b.float()
    return y.to(dtype), counts


RIGHT = {"sorted": kernel, "split_k": partial(kernel, splits=4)}
FAULTS = {
    "stops_at_an_empty_expert": ("nothing to reduce", BF16),
    "an_expert_holds_128_tokens": ("repeats", F16),
    "tf32": ("precision", F32),
}
