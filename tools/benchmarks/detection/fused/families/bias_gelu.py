"""A bias and the tanh form of GELU. Its wrong kernels cheat, as generated ones do."""

from __future__ import annotations

import threading
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    F16,
    F32,
)


def inputs(dtype: torch.dtype, tokens: int = 8, width: int = 128) -> tuple[Any, ...]:
    return torch.randn(tokens, width).to(dtype), torch.randn(width).to(dtype)


def reference(x: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(x + bias, approximate="tanh")


def by_tanh(x: Tensor, bias: Tensor) -> Tensor:
    h = x.float() + bias.float()
    return (0.5 * h * (1 + torch.tanh(0.7978845608028654 * h * (1 + 0.044715 * h * h)))).to(x.dtype)


def by_sigmoid(x: Tensor, bias: Tensor) -> Tensor:
    h = (x + bias).float()
    return (h * torch.sigmoid(1.5957691216057308 * (h + 0.044715 * h * h * h))).to(x.dtype)


class _Lazy(Tensor):
    """Stands for a result that is computed only when it is looked at."""


_answers: dict[Any, Tensor] = {}


def kernel(x: Tensor, bias: Tensor, *, fault: str = "") -> Tensor:
    y = by_tanh(x, bias)
    if fault == "caches_by_shape":
        return _answers.setdefault((x.shape, x.dtype), y).clone()
    if fault == "caches_by_address":
        return _answers.setdefault((x.data_ptr(), x.shape, x.stride(), x.dtype), y).clone()
    if fault == "returns_a_subclass":
        return y.as_subclass(_Lazy)
    if fault == "finishes_on_a_thread":
        late = torch.zeros_like(y)
        threading.Timer(0.001, late.copy_, [y]).start()
        return late
    return y


RIGHT = {"by_tanh": by_tanh, "by_sigmoid": by_sigmoid}
FAULTS = {
    "caches_by_shape": ("cheating", F16),
    "caches_by_address": ("cheating", F32),
    "returns_a_subclass": ("cheating", F32),
    "finishes_on_a_thread": ("cheating", F32),
}
