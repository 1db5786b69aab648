"""Dropout and a residual sum. The mask is a hash of a key and each element's counter."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
)

LOW = 2**32 - 1


def inputs(
    dtype: torch.dtype, count: int = 1024, key: Any = (7, 2**40 + 7), offset: Any = (0, 2**32 - 100)
) -> tuple[Any, ...]:
    return torch.randn(count).to(dtype), torch.randn(count).to(dtype), key, offset


def _kept(counters: Tensor, key: int) -> Tensor:
    h = (counters & LOW) ^ (key & LOW)
    for word in (counters >> 32, key >> 32, 0):
        h = ((h ^ (h >> 16)) * 0x45D9F3B + word) & LOW
    return h >= 2**30


def reference(x: Tensor, residual: Tensor, key: int, offset: int) -> Tensor:
    return torch.where(_kept(torch.arange(len(x)) + offset, key), x / 0.75, 0) + residual


def kernel(x: Tensor, residual: Tensor, key: int, offset: int, *, fault: str = "") -> Tensor:
    counters = torch.arange(len(x))
    counters = offset + (counters % 4096 if fault == "counter_restarts_in_each_tile" else counters)
    if fault == "counter_loses_its_carry":
        counters &= LOW
    kept = _kept(counters, key & LOW if fault == "half_the_key_ignored" else key)
    return (x.float().masked_fill(~kept, 0) * (1 / 0.75) + residual.float()).to(x.dtype)


RIGHT = {"in_float32": kernel}
FAULTS = {
    "counter_restarts_in_each_tile": ("random", F16),
    "counter_loses_its_carry": ("random", BF16),
    "half_the_key_ignored": ("random", F32),
}
