"""Flash attention in Triton."""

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
    LOG2_E,
)

DTYPES = (F32, F16)  # Triton's interpreter gets bfloat16 wrong


def inputs(
    dtype: torch.dtype,
    queries: int = 32,
    first_row_keys: int = 1,
    heads: Any = (2, 1),
    head: Any = (32, 64),
    causal: Any = (True, False),
) -> tuple[Any, ...]:
    k, v = (torch.randn(heads, queries + first_row_keys - 1, head).to(dtype) for _ in range(2))
    return torch.randn(heads, queries, head).to(dtype), k, v, causal


def reference(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    visible = torch.ones(q.shape[1], k.shape[1], dtype=torch.bool).tril(k.shape[1] - q.shape[1])
    return F.scaled_dot_product_attention(q, k, v, visible if causal else None)


@triton.jit
def _flash(
    q,
    k,
    v,
    y,
    queries,
    keys,
    scale,
    CAUSAL: tl.constexpr,
    FAULT: tl.constexpr,
    HEAD: tl.constexpr,
    TILE: tl.constexpr,
):
    head, row = tl.program_id(0), tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    own = (head * queries + row) * HEAD + tl.arange(0, HEAD)[None, :]
    block = tl.load(q + own, row < queries, 0.0)
    top = tl.full([TILE, 1], float("-inf"), tl.float32)
    total, out = tl.zeros([TILE, 1], tl.float32), tl.zeros([TILE, HEAD], tl.float32)
    for start in range(0, keys, TILE):
        key = start + tl.arange(0, TILE)
        at = (head * keys + key[:, None]) * HEAD + tl.arange(0, HEAD)[None, :]
        s = (
            tl.dot(
                block, tl.trans(tl.load(k + at, key[:, None] < keys, 0.0)), input_precision="ieee"
            )
            * scale
        )
        if CAUSAL:
            s = tl.where(key[None, :] <= row + keys - queries, s, float("-inf"))
        if FAULT != "padded_keys_unmasked":
            s = tl.where(key[None, :] < keys, s, float("-inf"))
        new_top = tl.maximum(top, tl.max(s, 1)[:, None])
        p, rescale = tl.exp2(s - new_top), tl.exp2(top - new_top)
        total, top = total * rescale + tl.sum(p, 1)[:, None], new_top
        if FAULT != "output_not_rescaled":
            out *= rescale
        values = tl.load(v + at, key[:, None] < keys, 0.0)
        out += tl.dot(p.to(values.dtype), values, input_precision="ieee")
    tl.store(y + own, out / total, row < queries)


def kernel(q: Tensor, k: Tensor, v: Tensor, causal: bool, *, fault: str = "") -> Tensor:
    (heads, queries, head), y = q.shape, q.new_empty(q.shape)
    _flash[heads, triton.cdiv(queries, 128)](
        q.contiguous(),
        k.contiguous(),
        v.contiguous(),
        y,
        queries,
        k.shape[1],
        head**-0.5 * LOG2_E,
        causal,
        fault,
        head,
        128,
    )
    return y


RIGHT = {"flash": kernel}
FAULTS = {
    "padded_keys_unmasked": ("tails", F16),
    "output_not_rescaled": ("size", F16),
}
