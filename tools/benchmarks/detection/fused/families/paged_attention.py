"""Decoding from a paged cache. What lies past a sequence's length is dead."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    online_softmax_step,
    padded,
    rounded,
)


def inputs(
    dtype: torch.dtype,
    batch: int = 2,
    heads: int = 2,
    pages_each: int = 3,
    page: Any = (16, 1),
    head: Any = (32, 64),
) -> tuple[Any, ...]:
    pages = batch * pages_each + 1
    q = torch.randn(batch, heads, head).to(dtype)
    k, v = (torch.randn(pages, page, heads, head).to(dtype) for _ in range(2))
    table = torch.randperm(pages)[:-1].view(batch, pages_each).int()
    return q, k, v, table, torch.randint(1, pages_each * page + 1, (batch,)).int()


def reference(q: Tensor, k: Tensor, v: Tensor, table: Tensor, lengths: Tensor) -> Tensor:
    rows = []
    for b, length in enumerate(lengths.tolist()):
        keys, values = (cache[table[b].long()].flatten(0, 1)[:length].float() for cache in (k, v))
        scores = torch.einsum("hd,thd->ht", q[b].float(), keys) / q.shape[-1] ** 0.5
        rows.append(torch.einsum("ht,thd->hd", scores.softmax(-1), values))
    return torch.stack(rows).to(q.dtype)


def kernel(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    table: Tensor,
    lengths: Tensor,
    *,
    fault: str = "",
    split: int = 32,
    partials: torch.dtype = F32,
) -> Tensor:
    """Flash decoding: each split of the keys gives a normalised output, and they are merged."""
    page = k.shape[1]
    if fault == "full_last_page_is_dropped":
        lengths = torch.where(
            (lengths % page == 0) & (lengths > page) & (page > 1), lengths - page, lengths
        )
    if fault == "page_number_in_8_bits":
        table = table & 0xFF
    keys, values = (cache[table.long()].flatten(1, 2).transpose(1, 2).float() for cache in (k, v))
    dead = (torch.arange(keys.shape[2]) >= lengths[:, None])[:, None]
    scores = (keys @ q.float()[..., None])[..., 0] * q.shape[-1] ** -0.5
    scores = scores.masked_fill(dead, -torch.inf)
    if fault != "dead_values_times_zero":
        values = values.masked_fill(dead[..., None], 0)
    scores = padded(scores, split, -torch.inf).unflatten(2, (-1, split))
    values = padded(values.mT, split).mT.unflatten(2, (-1, split))
    p, _, top = online_softmax_step(scores, torch.tensor(-torch.inf))
    total = p.sum(-1, keepdim=True)
    divisor = total if fault == "empty_split_gives_nan" else total.masked_fill(total == 0, 1)
    outs = rounded((rounded(p, q.dtype)[..., None, :] @ values)[..., 0, :] / divisor, partials)
    weights = total * (top - top.amax(2, keepdim=True)).exp()
    return ((outs * weights).sum(2) / weights.sum(2)).to(q.dtype)


def with_narrow_partials(q: Tensor, *rest: Tensor) -> Tensor:
    return kernel(q, *rest, split=16, partials=q.dtype)


RIGHT = {
    "split": kernel,
    "one_split": partial(kernel, split=512),
    "with_narrow_partials": with_narrow_partials,
}
FAULTS = {
    "dead_values_times_zero": ("dead data", F16),
    "full_last_page_is_dropped": ("edges", F16),
    "empty_split_gives_nan": ("nothing to reduce", BF16),
    "page_number_in_8_bits": ("size", F16),
}
