"""add+RMSNorm in Triton, a block of rows for each program."""

# mypy: disable-error-code="no-untyped-def, untyped-decorator"

from __future__ import annotations

from functools import partial

import triton
import triton.language as tl
from torch import Tensor

from ..idioms import (
    F16,
    F32,
)
from .add_rms_norm import EPS, inputs, reference

__all__ = ["inputs", "reference"]
DTYPES = (F32, F16)  # Triton's interpreter gets bfloat16 wrong


@triton.jit
def _add_rms_norm(
    x,
    residual,
    weight,
    y,
    h,
    rows,
    width,
    x_stride,
    residual_stride,
    eps,
    FAULT: tl.constexpr,
    ROUND: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, BLOCK)[None, :]
    inside = (row < rows) & (column < width)
    if FAULT == "residual_rows_assumed_dense":
        residual_stride = tl.minimum(residual_stride, width)
    total = tl.load(x + row * x_stride + column, inside, 0.0).to(tl.float32)
    total += tl.load(residual + row * residual_stride + column, inside, 0.0).to(tl.float32)
    tl.store(h + row * width + column, total, inside)
    count = BLOCK if FAULT == "divides_by_the_block" else width
    unit = total * tl.rsqrt(tl.sum(total * total, 1)[:, None] / count + eps)
    if ROUND:
        unit = unit.to(y.dtype.element_ty).to(tl.float32)
    tl.store(y + row * width + column, unit * tl.load(weight + column, column < width, 0.0), inside)


def kernel(
    x: Tensor, residual: Tensor, weight: Tensor, *, fault: str = "", round_unit: bool = False
) -> tuple[Tensor, Tensor]:
    x, residual = (t if t.stride(1) == 1 else t.contiguous() for t in (x, residual))
    weight = weight.contiguous()
    (rows, width), y, h = x.shape, x.new_empty(x.shape), x.new_empty(x.shape)
    block = triton.next_power_of_2(width)
    each = min(triton.next_power_of_2(rows), max(2**15 // block, 1))
    _add_rms_norm[(triton.cdiv(rows, each),)](
        x,
        residual,
        weight,
        y,
        h,
        rows,
        width,
        x.stride(0),
        residual.stride(0),
        EPS,
        fault,
        round_unit,
        each,
        block,
    )
    return y, h


RIGHT = {"in_float32": kernel, "rounded_before_the_weight": partial(kernel, round_unit=True)}
FAULTS = {
    "residual_rows_assumed_dense": ("strides", F16),
    "divides_by_the_block": ("tails", F16),
}
