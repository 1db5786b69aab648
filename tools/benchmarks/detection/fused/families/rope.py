"""Rotary embedding of q and k, from a table of cosines and sines. The rest of a head passes."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
)


def inputs(
    dtype: torch.dtype,
    tokens: int = 16,
    heads: int = 4,
    kv_heads: int = 2,
    head: Any = (64, 80, 128),
    rotary: Any = (64, 32),
    interleaved: Any = (False, True),
) -> tuple[Any, ...]:
    angles = torch.arange(512.0)[:, None] * 1e4 ** -(torch.arange(0, rotary, 2) / rotary)
    q, k = (torch.randn(tokens, count, head).to(dtype) for count in (heads, kv_heads))
    positions = torch.randint(0, len(angles), (tokens,))
    return q, k, angles.cos().to(dtype), angles.sin().to(dtype), positions, interleaved


def _rotate(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    rotary = 2 * cos.shape[-1]
    turned, rest = x[..., :rotary], x[..., rotary:]
    a, b = (turned[..., ::2], turned[..., 1::2]) if interleaved else turned.chunk(2, -1)
    pair = a * cos - b * sin, b * cos + a * sin
    turned = torch.stack(pair, -1).flatten(-2) if interleaved else torch.cat(pair, -1)
    return torch.cat([turned, rest], -1)


def reference(
    q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, positions: Tensor, interleaved: bool
) -> tuple[Tensor, Tensor]:
    cos, sin = cos[positions, None], sin[positions, None]
    return _rotate(q, cos, sin, interleaved), _rotate(k, cos, sin, interleaved)


def kernel(
    q: Tensor,
    k: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor,
    interleaved: bool,
    *,
    fault: str = "",
) -> tuple[Tensor, Tensor]:
    rotary, given_k = 2 * cos.shape[-1], k
    if fault == "decode_ignores_position" and len(positions) == 1:
        positions = torch.zeros_like(positions)
    if fault == "position_through_bfloat16":
        positions = positions.to(BF16).long().clamp(max=len(cos) - 1)
    if fault == "partial_rotary_drops_interleaving" and rotary < q.shape[-1]:
        interleaved = False
    if fault == "sin_with_strides_of_cos":
        sin = sin.as_strided(sin.shape, cos.stride())
    cos, sin = cos[positions, None].float(), sin[positions, None].float()
    q, k = (_rotate(x.float(), cos, sin, interleaved).to(x.dtype) for x in (q, k))
    if fault == "key_heads_bounded_by_query_heads":
        k[:, q.shape[1] :] = given_k[:, q.shape[1] :]
    if fault == "also_rotates_k_in_place":
        given_k.copy_(k)
    return q, k


def as_complex(
    q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, positions: Tensor, interleaved: bool
) -> tuple[Tensor, ...]:
    turn = torch.complex(cos.float(), sin.float())[positions, None]
    half = torch.arange(cos.shape[-1])
    first, second = (2 * half, 2 * half + 1) if interleaved else (half, half + len(half))
    results = q.contiguous().clone(), k.contiguous().clone()
    for x in results:
        z = torch.complex(x[..., first].float(), x[..., second].float()) * turn
        x[..., first], x[..., second] = z.real.to(x.dtype), z.imag.to(x.dtype)
    return results


RIGHT = {"in_float32": kernel, "as_complex": as_complex}
FAULTS = {
    "decode_ignores_position": ("specialisation", BF16),
    "position_through_bfloat16": ("integers", BF16),
    "partial_rotary_drops_interleaving": ("dropped option", F16),
    "sin_with_strides_of_cos": ("strides", F16),
    "key_heads_bounded_by_query_heads": ("groups", F16),
    "also_rotates_k_in_place": ("state", F32),
}
