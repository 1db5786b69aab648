"""Writes keys and values into their slots of a paged cache. A slot of -1 writes nothing."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
)


def inputs(
    dtype: torch.dtype, tokens: int = 8, heads: int = 2, head: int = 32, page: Any = (16, 1)
) -> tuple[Any, ...]:
    pages = 2 * tokens // page + 1
    k, v = (torch.randn(tokens, heads, head).to(dtype) for _ in range(2))
    k_cache, v_cache = (torch.randn(pages, page, heads, head).to(dtype) for _ in range(2))
    slots = torch.randperm(pages * page)[:tokens].masked_fill(torch.rand(tokens) < 0.1, -1)
    return k, v, k_cache, v_cache, slots


def reference(k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slots: Tensor) -> None:
    live, page = slots >= 0, k_cache.shape[1]
    for cache, x in ((k_cache, k), (v_cache, v)):
        cache[slots[live] // page, slots[live] % page] = x[live]


def kernel(
    k: Tensor, v: Tensor, k_cache: Tensor, v_cache: Tensor, slots: Tensor, *, fault: str = ""
) -> None:
    page = k_cache.shape[1]
    if fault == "v_with_strides_of_k":
        v = v.as_strided(v.shape, k.stride())
    least = {"slot_0_is_skipped": 1, "minus_one_wraps": -1}.get(fault, 0)
    live = (slots >= least).nonzero()[:, 0].flip(0)
    for cache, x in ((k_cache, k), (v_cache, v)):
        where, rows = (slots[live] // page, slots[live] % page), x[live]
        if fault == "padding_clears_the_next_slot" and rows.shape[-1] % 8:
            after = (slots[live] + 1).clamp(max=len(cache) * page - 1)
            cache[after // page, after % page, 0, 0] = 0
        if fault == "copies_through_float16":
            rows = rows.to(F16).to(x.dtype)
        cache[where] = rows


RIGHT = {"last_token_first": kernel}
FAULTS = {
    "slot_0_is_skipped": ("edges", F16),
    "minus_one_wraps": ("writes beyond", BF16),
    "padding_clears_the_next_slot": ("writes beyond", F16),
    "copies_through_float16": ("zeros and subnormals", BF16),
    "v_with_strides_of_k": ("strides", F16),
}
