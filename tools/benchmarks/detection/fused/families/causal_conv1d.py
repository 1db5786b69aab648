"""Mamba's depthwise causal convolution and SiLU. The last inputs are written to `state`."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
)


def inputs(
    dtype: torch.dtype, batch: int = 2, channels: int = 8, steps: int = 16, taps: Any = (4, 2)
) -> tuple[Any, ...]:
    x, state = (torch.randn(batch, channels, n).to(dtype) for n in (steps, taps - 1))
    return x, torch.randn(channels, taps).to(dtype), state


def reference(x: Tensor, weight: Tensor, state: Tensor) -> Tensor:
    history = torch.cat([state, x], -1)
    state.copy_(history[..., x.shape[-1] :])
    return F.silu(F.conv1d(history, weight[:, None], groups=len(weight)))


def kernel(x: Tensor, weight: Tensor, state: Tensor, *, fault: str = "") -> Tensor:
    steps, taps = x.shape[-1], weight.shape[1]
    history = torch.cat([state, x], -1)
    terms = history.float().unfold(-1, taps, 1) * weight.float()[:, None]
    if fault == "no_halo_between_chunks":
        terms[:, :, 256::256, :-1] = 0
    if fault == "short_input_does_not_shift_the_state" and steps < taps - 1:
        state[..., -steps:] = x
    else:
        state.copy_(history[..., steps:])
    y = terms.sum(-1)
    return (y / (1 + (-y).exp())).to(x.dtype)


RIGHT = {"in_float32": kernel}
FAULTS = {
    "no_halo_between_chunks": ("edges", BF16),
    "short_input_does_not_shift_the_state": ("state", F16),
}
