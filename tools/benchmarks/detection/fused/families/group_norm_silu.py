"""GroupNorm and SiLU, as a U-Net has them."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    F16,
    as_if_dense,
)

EPS = 1e-5


def inputs(
    dtype: torch.dtype,
    batch: int = 2,
    groups: int = 4,
    group_size: int = 4,
    height: int = 4,
    width: int = 8,
) -> tuple[Any, ...]:
    channels = groups * group_size
    weight, bias = (torch.randn(channels).to(dtype) for _ in range(2))
    return torch.randn(batch, channels, height, width).to(dtype), weight, bias, groups


def reference(x: Tensor, weight: Tensor, bias: Tensor, groups: int) -> Tensor:
    return F.silu(F.group_norm(x.float(), groups, weight.float(), bias.float(), EPS)).to(x.dtype)


def kernel(
    x: Tensor, weight: Tensor, bias: Tensor, groups: int, *, fault: str = "", folded: bool = False
) -> Tensor:
    h = (as_if_dense(x) if fault == "assumes_channels_first" else x).float()
    grouped = h.reshape(len(x), groups, -1)
    seen = grouped[..., :4096] if fault == "statistics_of_the_first_4096" else grouped
    mean, inverse = (
        statistic.repeat_interleave(x.shape[1] // groups, 1)[..., None, None]
        for statistic in (
            seen.mean(-1),
            ((seen - seen.mean(-1, keepdim=True)).square().mean(-1) + EPS).rsqrt(),
        )
    )
    gain, offset = inverse * weight.float()[:, None, None], bias.float()[:, None, None]
    y = h * gain + (offset - mean * gain) if folded else (h - mean) * gain + offset
    if fault == "sigmoid_overflows":
        return (y * y.exp() / (1 + y.exp())).to(x.dtype)
    return (y * y.sigmoid()).to(x.dtype)


RIGHT = {"centred": kernel, "folded_into_one_fma": partial(kernel, folded=True)}
FAULTS = {
    "assumes_channels_first": ("layout", F16),
    "statistics_of_the_first_4096": ("size", F16),
    "sigmoid_overflows": ("range", F16),
}
