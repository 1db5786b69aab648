"""A padded 3x3 convolution, its bias and a ReLU."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    as_if_dense,
)


def inputs(
    dtype: torch.dtype,
    batch: int = 1,
    channels: int = 8,
    filters: int = 4,
    height: int = 8,
    width: int = 8,
    stride: Any = (1, 2),
    dilation: Any = (1, 2),
) -> tuple[Any, ...]:
    x, weight = torch.randn(batch, channels, height, width), torch.randn(filters, channels, 3, 3)
    return x.to(dtype), weight.to(dtype), torch.randn(filters).to(dtype), stride, dilation


def reference(x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int) -> Tensor:
    return F.conv2d(x, weight, bias, stride, dilation, dilation).relu()


def kernel(
    x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int, *, fault: str = ""
) -> Tensor:
    """One product for each of the nine taps."""
    height, width = x.shape[2:]
    if fault == "strided_path_drops_dilation" and stride > 1:
        dilation = 1
    if fault == "weight_assumed_dense":
        weight = as_if_dense(weight)
    h = F.pad(x.float(), (dilation,) * 4)
    if fault == "odd_row_wraps_into_the_next" and width % 2:
        h[:, :, :-1, width + dilation] = h[:, :, 1:, dilation].clone()
    if fault == "48_channels_use_32" and x.shape[1] == 48:
        h[:, 32:] = 0
    y = bias.float()[:, None, None]
    for i in range(3):
        for j in range(3):
            window = h[:, :, i * dilation :, j * dilation :][:, :, :height:stride, :width:stride]
            y = y + torch.einsum("nchw,fc->nfhw", window, weight[:, :, i, j].float())
    return y.relu().to(x.dtype)


def im2col(x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int) -> Tensor:
    y = weight.float().flatten(1) @ F.unfold(x.float(), 3, dilation, dilation, stride)
    y = torch.unflatten(y, 2, (-(-x.shape[2] // stride), -1))
    return (y + bias.float()[:, None, None]).relu().to(x.dtype)


RIGHT = {"tap_by_tap": kernel, "im2col": im2col}
FAULTS = {
    "strided_path_drops_dilation": ("dropped option", F16),
    "weight_assumed_dense": ("layout", F32),
    "odd_row_wraps_into_the_next": ("alignment", F16),
    "48_channels_use_32": ("specialisation", BF16),
}
