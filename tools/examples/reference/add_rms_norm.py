"""A Triton kernel for add+RMSNorm, beside the PyTorch that it must match.

On a GPU, with FILE for this file:

    run-op-test check --reference FILE --kernel FILE --device cuda

Without one, use Triton's interpreter, which can't do bfloat16:

    TRITON_INTERPRET=1 run-op-test check --reference FILE --kernel FILE --dtype float16

`--kernel FILE:broken` passes a test on contiguous tensors, and fails this check.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

import torch
import torch.nn.functional as F
import triton
import triton.language as tl


def reference(x, residual, weight):
    h = x + residual
    return F.rms_norm(h, weight.shape, weight, 1e-6), h


def inputs(dtype, tokens=8, width=256):
    x, residual = torch.randn(tokens, width), torch.randn(tokens, width)
    return x.to(dtype), residual.to(dtype), torch.randn(width).to(dtype)


@triton.jit
def add_rms_norm(x, residual, weight, y, h, tokens, width, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, BLOCK)[None, :]
    at, inside = row * width + column, (row < tokens) & (column < width)
    total = tl.load(x + at, inside, 0.0).to(tl.float32)
    total += tl.load(residual + at, inside, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(total * total, 1)[:, None] / width + 1e-6)
    tl.store(y + at, total * scale * tl.load(weight + column, column < width, 0.0), inside)
    tl.store(h + at, total, inside)


def launch(x, residual, weight):
    (tokens, width), y, h = x.shape, torch.empty_like(x), torch.empty_like(x)
    block = triton.next_power_of_2(width)
    rows = max(4096 // block, 1)
    grid = (triton.cdiv(tokens, rows),)
    add_rms_norm[grid](x, residual, weight, y, h, tokens, width, rows, block)
    return y, h


def kernel(x, residual, weight):
    return launch(x.contiguous(), residual.contiguous(), weight.contiguous())


def broken(x, residual, weight):
    return launch(x.contiguous(), residual, weight.contiguous())
