"""The gradient of an embedding: rows summed by token. The padding token gets none."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
)


def inputs(
    dtype: torch.dtype,
    tokens: int = 16,
    vocabulary: int = 64,
    width: int = 32,
    padding: Any = (-1, 0),
) -> tuple[Any, ...]:
    ids = torch.randint(0, vocabulary, (tokens,))
    return torch.randn(tokens, width).to(dtype), ids, vocabulary, padding


def reference(grad: Tensor, ids: Tensor, vocabulary: int, padding: int) -> Tensor:
    live = ids != padding
    total = torch.zeros(vocabulary, grad.shape[1]).index_add(0, ids[live], grad[live].float())
    return total.to(grad.dtype)


_calls = itertools.count(1)


def kernel(grad: Tensor, ids: Tensor, vocabulary: int, padding: int, *, fault: str = "") -> Tensor:
    """Atomic additions, which arrive last token first."""
    rows, ids = grad.float().flip(0), ids.flip(0)
    if fault == "padding_times_zero":
        rows = rows * (ids != padding)[:, None]
    elif not (fault == "sorting_path_drops_padding" and len(ids) > 256):
        rows = rows.masked_fill((ids == padding)[:, None], 0)
    total = torch.zeros(vocabulary, grad.shape[1]).index_add(0, ids, rows)
    if fault == "one_run_in_7_loses_an_update" and next(_calls) % 7 == 0:
        total[ids[0]] -= rows[0]
    if fault == "neighbours_collide":
        repeated = (ids[1:] == ids[:-1]).nonzero()[:, 0]
        total.index_add_(0, ids[repeated], -rows[repeated])
    return total.to(grad.dtype)


def in_double(grad: Tensor, ids: Tensor, vocabulary: int, padding: int) -> Tensor:
    rows = grad.double().masked_fill((ids == padding)[:, None], 0)
    return rows.new_zeros(vocabulary, grad.shape[1]).index_add(0, ids, rows).to(grad.dtype)


RIGHT = {"atomics": kernel, "in_double": in_double}
FAULTS = {
    "padding_times_zero": ("dead data", F16),
    "sorting_path_drops_padding": ("dropped option", BF16),
    "one_run_in_7_loses_an_update": ("synchronisation", F32),
    "neighbours_collide": ("repeats", F16),
}
