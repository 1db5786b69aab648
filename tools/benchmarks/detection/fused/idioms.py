"""What real kernels do with tiles, lanes and pointers, in PyTorch."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
LOG2_E = 1.4426950408889634


def padded(x: Tensor, tile: int, value: float = 0) -> Tensor:
    """With the last axis filled up to whole tiles."""
    return F.pad(x, (0, -x.shape[-1] % tile), value=value)


def lane_sum(x: Tensor, lanes: int = 32) -> Tensor:
    """Sums the last axis, and keeps it: each lane takes a strided share, then the lanes meet."""
    return torch.unflatten(padded(x, lanes), -1, (-1, lanes)).sum(-2).sum(-1, keepdim=True)


def narrow_sum(x: Tensor, dtype: torch.dtype, tile: int) -> Tensor:
    """Sums the last axis, and keeps it, with the running total stored in `dtype` between tiles."""
    total = torch.zeros(*x.shape[:-1], 1, dtype=dtype)
    for part in x.split(tile, -1):
        total = (total.float() + part.sum(-1, keepdim=True)).to(dtype)
    return total.float()


def as_if_dense(x: Tensor) -> Tensor:
    """What a kernel reads that takes the pointer and ignores the strides."""
    return x.as_strided(x.shape, torch.empty(x.shape, device="meta").stride())


def rounded(x: Tensor, dtype: torch.dtype) -> Tensor:
    """float32, after a trip through `dtype`."""
    return x.to(dtype).float()


def keep_bits(x: Tensor, bits: int) -> Tensor:
    """float32, cut to that many bits of fraction."""
    return (x.float().view(torch.int32) & -(1 << (23 - bits))).view(F32)


def online_softmax_step(
    scores: Tensor, top: Tensor, *, guarded: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """One tile's weights, the factor that rescales what came before, and the new maximum."""
    new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
    shift = new_top.masked_fill(new_top == -torch.inf, 0) if guarded else new_top
    return (scores - shift).exp(), (top - shift).exp(), new_top
