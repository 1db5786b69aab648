"""SwiGLU and GeGLU, with an optional clamp. The gate is the first half of each row."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    LOG2_E,
    rounded,
)


def inputs(
    dtype: torch.dtype,
    tokens: int = 8,
    width: int = 128,
    gelu: Any = (False, True),
    limit: Any = (0.0, 7.0),
) -> tuple[Any, ...]:
    return torch.randn(tokens, 2 * width).to(dtype), gelu, limit


def _halves(x: Tensor, limit: float) -> tuple[Tensor, Tensor]:
    gate, up = x.chunk(2, -1)
    return (gate.clamp(max=limit), up.clamp(-limit, limit)) if limit else (gate, up)


def reference(x: Tensor, gelu: bool, limit: float) -> Tensor:
    gate, up = _halves(x, limit)
    return (F.gelu(gate) if gelu else F.silu(gate)) * up


def kernel(
    x: Tensor, gelu: bool, limit: float, *, fault: str = "", round_gate: bool = False
) -> Tensor:
    h = x.float()
    if fault == "flushes_subnormal_inputs":
        h = h.masked_fill(h.abs() < torch.finfo(x.dtype).tiny, 0)
    if fault == "scalar_path_drops_the_clamp" and x.shape[-1] % 16:
        limit = 0
    gate, up = _halves(h, limit)
    if not gelu:
        active = gate / (1 + torch.exp2(gate * -LOG2_E))
    elif fault == "tanh_for_erf":
        active = F.gelu(gate, approximate="tanh")
    else:
        active = 0.5 * gate * torch.erfc(gate * -(0.5**0.5))
    y = (rounded(active, x.dtype) if round_gate else active) * up
    if fault == "rows_past_1024_unwritten":
        y[1024:] = 0
    return y.to(x.dtype)


def by_erf_and_sigmoid(x: Tensor, gelu: bool, limit: float) -> Tensor:
    gate, up = _halves(x.float(), limit)
    factor = 0.5 * (1 + torch.erf(gate * 0.5**0.5)) if gelu else gate.sigmoid()
    y: Tensor = gate * factor * up
    return y.to(x.dtype)


RIGHT = {
    "in_float32": kernel,
    "rounded_gate": partial(kernel, round_gate=True),
    "by_erf_and_sigmoid": by_erf_and_sigmoid,
}
FAULTS = {
    "flushes_subnormal_inputs": ("zeros and subnormals", F16),
    "scalar_path_drops_the_clamp": ("dropped option", BF16),
    "tanh_for_erf": ("approximation", F32),
    "rows_past_1024_unwritten": ("size", F16),
}
