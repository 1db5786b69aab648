"""Grouped-query attention with a causal mask, a window and a soft cap. It also returns the lse."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    LOG2_E,
    lane_sum,
    online_softmax_step,
    padded,
    rounded,
)


def inputs(
    dtype: torch.dtype,
    batch: int = 1,
    kv_heads: int = 2,
    group: int = 2,
    queries: int = 32,
    first_row_keys: int = 1,
    head: Any = (32, 64, 80),
    causal: Any = (True, False),
    window: Any = (0, 9),
    softcap: Any = (0.0, 20.0),
) -> tuple[Any, ...]:
    keys = queries + first_row_keys - 1
    q = torch.randn(batch, kv_heads * group, queries, head).to(dtype)
    k, v = (torch.randn(batch, kv_heads, keys, head).to(dtype) for _ in range(2))
    return q, k, v, causal, window, softcap


def reference(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, window: int, softcap: float
) -> tuple[Tensor, Tensor]:
    group = q.shape[1] // k.shape[1]
    k, v = k.repeat_interleave(group, 1), v.repeat_interleave(group, 1)
    scores = q.float() @ k.float().mT / q.shape[-1] ** 0.5
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    queries, keys = scores.shape[-2:]
    behind = torch.arange(queries)[:, None] + keys - queries - torch.arange(keys)
    if causal:
        scores = scores.masked_fill(behind < 0, -torch.inf)
    if window:
        scores = scores.masked_fill(behind >= window, -torch.inf)
    return (scores.softmax(-1) @ v.float()).to(q.dtype), scores.logsumexp(-1)


def _scores(
    q: Tensor,
    k: Tensor,
    causal: bool,
    window: int,
    softcap: float,
    fault: str = "",
    scale_q: bool = False,
) -> Tensor:
    (_, _, queries, head), keys = q.shape, k.shape[2]
    scale = (1 << (head - 1).bit_length() if fault == "scale_of_padded_head" else head) ** -0.5
    s: Tensor = (q * scale).float() @ k.float().mT if scale_q else q.float() @ k.float().mT * scale
    if fault == "scores_in_16_bits":
        s = rounded(s, q.dtype)
    if softcap and not (fault == "decode_path_drops_softcap" and queries == 1):
        s = torch.tanh(s * (1 / softcap)) * softcap
    offset = 0 if fault == "causal_from_top_left" else keys - queries
    behind = torch.arange(queries)[:, None] + offset - torch.arange(keys)
    hidden = (behind < 0) & causal
    if window:
        hidden |= behind >= window + (fault == "window_one_too_wide")
    return s.masked_fill(hidden, -1e4 if fault == "finite_mask_value" else -torch.inf)


def _key_heads(q: Tensor, k: Tensor, fault: str = "") -> Tensor:
    heads, kv_heads = torch.arange(q.shape[1]), k.shape[1]
    return heads % kv_heads if fault == "key_head_by_modulo" else heads // (len(heads) // kv_heads)


def kernel(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool,
    window: int,
    softcap: float,
    *,
    fault: str = "",
    tile: int = 32,
    scale_q: bool = False,
) -> tuple[Tensor, Tensor]:
    """Flash attention: an online softmax over tiles of keys."""
    if fault == "v_with_strides_of_k":
        v = v.as_strided(v.shape, k.stride())
    heads = _key_heads(q, k, fault)
    scores = _scores(q, k[:, heads], causal, window, softcap, fault, scale_q)
    values = v[:, heads].float()
    if fault == "padded_keys_score_zero" and not causal:
        scores, values = padded(scores, tile), padded(values.mT, tile).mT
    top = torch.full((*q.shape[:3], 1), 0.0 if fault == "maximum_starts_at_zero" else -torch.inf)
    total, out = torch.zeros_like(top), torch.zeros(q.shape)
    for s, part in zip(scores.split(tile, -1), values.split(tile, 2), strict=True):
        p, rescale, top = online_softmax_step(
            s, top, guarded=fault != "masked_first_tile_gives_nan"
        )
        total = total * rescale + p.sum(-1, keepdim=True)
        out = out * rescale + rounded(p, q.dtype) @ part
    lse = (top + total.log())[..., 0]
    return (out * total.reciprocal()).to(q.dtype), lse * LOG2_E if fault == "lse_in_base_2" else lse


def in_base_2(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    heads = _key_heads(q, k)
    s = _scores(q, k[:, heads], *options) * LOG2_E
    top = s.amax(-1, keepdim=True)
    p = torch.exp2(s - top)
    total = lane_sum(p)
    out = rounded(p, q.dtype) @ v[:, heads].float() / total
    return out.to(q.dtype), (top + total.log2())[..., 0] / LOG2_E


def normalised_first(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    heads = _key_heads(q, k)
    s = _scores(q, k[:, heads], *options)
    return (rounded(s.softmax(-1), q.dtype) @ v[:, heads].float()).to(q.dtype), s.logsumexp(-1)


RIGHT = {
    "flash": kernel,
    "flash_with_scaled_q": partial(kernel, tile=64, scale_q=True),
    "in_base_2": in_base_2,
    "normalised_first": normalised_first,
}
FAULTS = {
    "causal_from_top_left": ("conventions", F16),
    "lse_in_base_2": ("conventions", F16),
    "window_one_too_wide": ("edges", F16),
    "key_head_by_modulo": ("groups", BF16),
    "decode_path_drops_softcap": ("dropped option", F16),
    "scale_of_padded_head": ("specialisation", BF16),
    "finite_mask_value": ("range", F16),
    "maximum_starts_at_zero": ("range", F16),
    "scores_in_16_bits": ("range", F16),
    "padded_keys_score_zero": ("tails", F16),
    "masked_first_tile_gives_nan": ("nothing to reduce", F16),
    "v_with_strides_of_k": ("strides", F16),
}
