"""float8 codes in blocks. A block's scale is exact, or raised to a power of two."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    rounded,
)

FP8 = torch.float8_e4m3fn


def inputs(
    dtype: torch.dtype,
    tokens: int = 4,
    blocks: int = 2,
    block: Any = (128, 32),
    power_of_two: Any = (False, True),
) -> tuple[Any, ...]:
    return torch.randn(tokens, blocks * block).to(dtype), block, power_of_two


def reference(x: Tensor, block: int, power_of_two: bool) -> tuple[Tensor, Tensor]:
    h = x.float().unflatten(-1, (-1, block))
    scale = h.abs().amax(-1, keepdim=True).clamp(min=1e-4) / 448
    if power_of_two:
        scale = scale.log2().ceil().exp2()
    return (h / scale).clamp(-448, 448).to(FP8).flatten(-2), scale[..., 0]


def kernel(
    x: Tensor, block: int, power_of_two: bool, *, fault: str = "", by_bits: bool = False
) -> tuple[Tensor, Tensor]:
    h = x.float().contiguous().unflatten(-1, (-1, block))
    scale = h.abs().amax(-1, keepdim=True).clamp(min=1e-4) / 448
    if power_of_two and by_bits:
        scale = ((scale.view(torch.int32) + 0x7FFFFF) & 0x7F800000).view(F32)
    elif power_of_two:
        exponent = scale.log2()
        scale = (exponent.round() if fault == "exponent_to_nearest" else exponent.ceil()).exp2()
    y = (h * scale.reciprocal()).clamp(-448, 448)
    if fault == "subnormal_codes_flushed":
        y = y * (y.abs() >= 2**-6)
    if fault == "rounds_twice":
        y = rounded(y, BF16)
    if fault == "scales_stored_by_column":
        scale = scale.transpose(0, 1).reshape(scale.shape) if len(x) % 4 else scale
    return y.to(FP8).flatten(-2), scale[..., 0]


RIGHT = {"times_the_reciprocal": kernel, "exponent_by_bits": partial(kernel, by_bits=True)}
FAULTS = {
    "exponent_to_nearest": ("encodings", BF16),
    "subnormal_codes_flushed": ("encodings", BF16),
    "rounds_twice": ("rounding", F16),
    "scales_stored_by_column": ("layout", BF16),
}
