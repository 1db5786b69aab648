"""A product, its bias and a leaky ReLU, in Triton."""

# mypy: disable-error-code="no-untyped-def, untyped-decorator"

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from ..idioms import (
    F16,
    F32,
)

DTYPES = (F32, F16)  # Triton's interpreter gets bfloat16 wrong


def inputs(
    dtype: torch.dtype, rows: int = 16, columns: int = 16, depth: int = 64
) -> tuple[Any, ...]:
    return tuple(
        torch.randn(shape).to(dtype) for shape in ((rows, depth), (columns, depth), (columns,))
    )


def reference(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.leaky_relu(F.linear(x, weight, bias), 0.1)


@triton.jit
def _linear(
    x,
    weight,
    bias,
    y,
    rows,
    columns,
    depth,
    x_row,
    x_step,
    weight_row,
    weight_step,
    FAULT: tl.constexpr,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros([TILE, TILE], tl.float32)
    for start in range(0, depth, DEPTH):
        k = start + tl.arange(0, DEPTH)
        at = k % depth if FAULT == "depth_wraps_for_a_mask" else k
        a = tl.load(
            x + row * x_row + at[None, :] * x_step, (row < rows) & (at[None, :] < depth), 0.0
        )
        b = tl.load(
            weight + column * weight_row + at[:, None] * weight_step,
            (column < columns) & (at[:, None] < depth),
            0.0,
        )
        total += tl.dot(a, b, input_precision="ieee")
    total += tl.load(bias + column, column < columns, 0.0)
    if FAULT == "epilogue_through_float16":
        total = total.to(tl.float16).to(tl.float32)
    tl.store(
        y + row * columns + column,
        tl.where(total > 0, total, total * 0.1),
        (row < rows) & (column < columns),
    )


def kernel(x: Tensor, weight: Tensor, bias: Tensor, *, fault: str = "") -> Tensor:
    (rows, depth), columns = x.shape, len(weight)
    y = x.new_empty(rows, columns)
    tile = 32 if max(rows, columns) <= 64 else 256
    step = 64 if depth <= 256 else 1024
    _linear[triton.cdiv(rows, tile), triton.cdiv(columns, tile)](
        x,
        weight,
        bias.contiguous(),
        y,
        rows,
        columns,
        depth,
        *x.stride(),
        *weight.stride(),
        fault,
        tile,
        step,
    )
    return y


RIGHT = {"tiled": kernel}
FAULTS = {
    "depth_wraps_for_a_mask": ("tails", F16),
    "epilogue_through_float16": ("precision", F32),
}
