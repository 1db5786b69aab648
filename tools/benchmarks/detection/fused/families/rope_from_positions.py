"""Rotary embedding that computes its own sines, at positions up to 131,071."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    rounded,
)


def inputs(dtype: torch.dtype, tokens: int = 32, head: Any = (64, 128)) -> tuple[Any, ...]:
    frequencies = 5e5 ** -(torch.arange(0, head, 2) / head)
    return torch.randn(tokens, head).to(dtype), torch.randint(0, 2**17, (tokens,)), frequencies


def _rotate(x: Tensor, angles: Tensor) -> Tensor:
    a, b = x.to(angles.dtype).chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


def reference(x: Tensor, positions: Tensor, frequencies: Tensor) -> Tensor:
    return _rotate(x, positions[:, None].float() * frequencies)


def kernel(x: Tensor, positions: Tensor, frequencies: Tensor, *, fault: str = "") -> Tensor:
    if fault == "position_in_16_bits":
        positions = positions & 0xFFFF
    if fault == "frequencies_in_float16":
        frequencies = rounded(frequencies, F16)
    angles = positions[:, None].double() * frequencies.double()
    period = 6.2831 if fault == "short_pi_in_range_reduction" else 2 * torch.pi
    return _rotate(x, (angles - (angles / period).round() * period).float())


RIGHT = {"reduced_in_double": kernel}
FAULTS = {
    "position_in_16_bits": ("size", F16),
    "frequencies_in_float16": ("precision", BF16),
    "short_pi_in_range_reduction": ("approximation", F32),
}
