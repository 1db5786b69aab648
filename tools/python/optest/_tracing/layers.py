"""Decompositions of softmax, the norms, attention and embedding bags. See decompositions.py.

Each allows the roundings that mainstream kernels make inside it, as docs/operators.md lists them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .decompositions import decomposes, may_round, wide


def _shifted(x: Tensor, dims: Any) -> tuple[Tensor, Tensor]:
    top = x.amax(dims, keepdim=True)
    return x - top, top


@decomposes("_softmax")
def _softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    dtype = torch.float32 if half_to_float else x.dtype
    if x.numel() == 0:
        return torch.empty(x.shape, dtype=dtype)
    exponentials = _shifted(wide(x.contiguous()), dim)[0].exp()
    return (may_round(exponentials, dtype) / exponentials.sum(dim, keepdim=True)).to(dtype)


@decomposes("_safe_softmax")
def _safe_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
    x = x.to(dtype or x.dtype)
    return may_round(_probabilities(wide(x), dim)[0], x.dtype).to(x.dtype)


@decomposes("_log_softmax")
def _log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Any:
    dtype = torch.float32 if half_to_float else x.dtype
    if x.numel() == 0:
        return torch.empty(x.shape, dtype=dtype)
    shifted = _shifted(wide(x.contiguous()), dim)[0]
    return (shifted - may_round(shifted.exp().sum(dim, keepdim=True).log(), dtype)).to(dtype)


def _exponentials(x: Tensor, dims: Any) -> tuple[Tensor, Tensor, Tensor]:
    """exp(x - m), their sum and m, where m is the maximum if that is finite."""
    top = x.amax(dims, keepdim=True).nan_to_num(torch.nan, 0, 0)
    exponentials = (x - top).exp()
    return exponentials, exponentials.sum(dims, keepdim=True), top


def _probabilities(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """softmax and its lse. A wholly masked row gives zeros, and an lse of 0 as PyTorch's does."""
    if x.numel() == 0:
        return x.clone(), x.sum(dim, keepdim=True)
    exponentials, total, top = _exponentials(x, dim)
    total = total.masked_fill(x.isneginf().all(dim, keepdim=True), 1)
    return exponentials / total, top + total.log()


@decomposes("logsumexp")
def _logsumexp(x: Tensor, dims: Sequence[int], keepdim: bool = False) -> Any:
    if x.numel() == 0:
        return x.sum(list(dims), keepdim).log()
    _, total, top = _exponentials(wide(x), dims)
    result = (top + total.log()).to(x.dtype)
    return result if keepdim else result.squeeze(tuple(dims))


@decomposes("_softmax_backward_data")
def _softmax_backward(grad: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Any:
    grad, y = wide(grad), wide(y)
    return (y * (grad - (y * grad).sum(dim, keepdim=True))).to(dtype).contiguous()


def _moments(x: Tensor, dims: Any, correction: float = 0) -> tuple[Tensor, Tensor, Tensor]:
    """x - mean, the variance and the mean."""
    mean = x.mean(dims, keepdim=True)
    centred = x - mean
    count = x.numel() / max(mean.numel(), 1)
    return centred, centred.square().sum(dims, keepdim=True) / max(count - correction, 0), mean


@decomposes("var_mean")
def _var_mean(x: Tensor, dims: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
    dims = tuple(dims or range(x.dim()))
    found = _moments(wide(x), dims, 1 if correction is None else correction)[1:]
    return tuple((part if keepdim else part.squeeze(dims)).to(x.dtype) for part in found)


@decomposes("var")
def _var(x: Tensor, *args: Any, **kwargs: Any) -> Any:
    return _var_mean(x, *args, **kwargs)[0]


@decomposes("std_mean")
def _std_mean(x: Tensor, *args: Any, **kwargs: Any) -> Any:
    variance, mean = _var_mean(wide(x), *args, **kwargs)
    return variance.abs().sqrt().to(x.dtype), mean.to(x.dtype)


@decomposes("std")
def _std(x: Tensor, *args: Any, **kwargs: Any) -> Any:
    return _std_mean(x, *args, **kwargs)[0]


def _affine(y: Tensor, weight: Tensor | None, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    if weight is not None:
        y = may_round(y, dtype) * wide(weight)
    if bias is not None:
        y = may_round(y, dtype) + wide(bias)
    return y.to(dtype)


def _statistics_type(x: Tensor, weight: Tensor | None) -> torch.dtype:
    return x.dtype if weight is None else weight.dtype


@decomposes("native_layer_norm")
def _layer_norm(
    x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Any:
    centred, variance, mean = _moments(wide(x.contiguous()), tuple(range(-len(shape), 0)))
    scale = (variance + eps).rsqrt()
    kept = _statistics_type(x, weight)
    return _affine(centred * scale, weight, bias, x.dtype), mean.to(kept), scale.to(kept)


@decomposes("native_group_norm")
def _group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    positions: int,
    groups: int,
    eps: float,
) -> Any:
    centred, variance, mean = _moments(
        wide(x).reshape(batch, groups, channels // groups * positions), (2,)
    )
    scale = (variance + eps).rsqrt()
    weight, bias = (p if p is None else p.reshape(-1, *[1] * (x.dim() - 2)) for p in (weight, bias))
    kept = _statistics_type(x, weight)
    y = _affine((centred * scale).reshape(x.shape), weight, bias, x.dtype)
    return y, mean.squeeze(2).to(kept), scale.squeeze(2).to(kept)


def rms_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """PyTorch takes this one apart before a dispatch mode sees it, so it is replaced earlier."""
    x = wide(input)
    rank = 1 if isinstance(normalized_shape, int) else len(normalized_shape)
    mean_square = x.square().mean(tuple(range(-rank, 0)), keepdim=True)
    scale = (mean_square + (torch.finfo(x.dtype).eps if eps is None else eps)).rsqrt()
    return _affine(x * scale, weight, None, input.dtype)


@decomposes("linalg_vector_norm")
def _vector_norm(
    x: Tensor, order: float = 2, dims: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    dims = tuple(range(x.dim()) if dims is None else dims)
    sizes = wide(x if dtype is None else x.to(dtype)).abs()
    if order in (math.inf, -math.inf):
        norm = sizes.amax(dims, keepdim) if order > 0 else sizes.amin(dims, keepdim)
    elif order in (0, 1):
        norm = (sizes if order else (sizes != 0).float()).sum(dims, keepdim)
    else:
        norm = sizes.pow(order).sum(dims, keepdim).pow(1 / order)
    return norm.to((dtype or x.dtype).to_real())


@decomposes("_cdist_forward")
def _cdist(a: Tensor, b: Tensor, order: float, mode: int | None) -> Any:
    return _vector_norm(wide(a).unsqueeze(-2) - wide(b).unsqueeze(-3), order, [-1]).to(a.dtype)


@decomposes("_pdist_forward")
def _pdist(x: Tensor, order: float = 2) -> Any:
    first, second = torch.triu_indices(len(x), len(x), 1)
    return _vector_norm(wide(x)[first] - wide(x)[second], order, [-1]).to(x.dtype)


def _attention_weights(
    q: Tensor, k: Tensor, causal: bool, mask: Tensor | None, scale: float
) -> tuple[Tensor, Tensor]:
    scores = (wide(q) @ _for_each_head(k, q).mT) * scale
    if mask is not None:
        scores = scores + wide(mask)
    if causal:
        hidden = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        scores = scores.masked_fill(hidden, -torch.inf)
    return _probabilities(scores, -1)


def _for_each_head(x: Tensor, q: Tensor) -> Tensor:
    group = q.shape[1] // x.shape[1]
    return wide(x if group == 1 else x.repeat_interleave(group, 1))


def _in_layout_of(x: Tensor, like: Tensor) -> Tensor:
    """The code after attention may `view` its output, and so depend on its strides."""
    order = sorted(range(like.dim()), key=lambda axis: -like.stride()[axis])
    back = sorted(range(like.dim()), key=order.__getitem__)
    return x.permute(order).contiguous().permute(back).to(like.dtype)


@decomposes("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float = 0,
    causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    weights, lse = _attention_weights(q, k, causal, attn_mask, scale)
    return _in_layout_of(weights @ _for_each_head(v, q), q), lse.squeeze(-1)


@decomposes("_scaled_dot_product_flash_attention_for_cpu_backward")
def _attention_backward(
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    output: Tensor,
    lse: Tensor,
    dropout: float,
    causal: bool,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    weights = _attention_weights(q, k, causal, attn_mask, scale)[0]
    grad = wide(grad)
    of_scores = (
        _softmax_backward(grad @ _for_each_head(v, q).mT, weights, -1, weights.dtype) * scale
    )

    def over_heads(x: Tensor) -> Tensor:
        if x.shape[1] == k.shape[1]:
            return x.to(q.dtype)
        groups: Tensor = may_round(x, q.dtype).unflatten(1, (k.shape[1], -1))
        return groups.sum(2).to(q.dtype)

    of_q = (of_scores @ _for_each_head(k, q)).to(q.dtype)
    return of_q, over_heads(of_scores.mT @ wide(q)), over_heads(weights.mT @ grad)


def _bag_of_each(indices: Tensor, offsets: Tensor) -> Tensor:
    return torch.searchsorted(offsets.long(), torch.arange(len(indices)), right=True) - 1


@decomposes("_embedding_bag _embedding_bag_forward_only")
def _embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    by_frequency: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Tensor | None = None,
    has_last_offset: bool = False,
    padding: int = -1,
) -> Any:
    count, bags = len(offsets) - has_last_offset, _bag_of_each(indices, offsets)
    kept = ((indices != padding) & (bags < count)).nonzero()[:, 0]
    rows = wide(table[indices[kept]])
    rows = rows if weights is None else rows * wide(weights[kept, None])
    reduce = ("sum", "mean", "amax")[mode]
    targets = bags[kept, None].expand(rows.shape)
    result = rows.new_zeros(count, table.shape[1])
    result = result.scatter_reduce(0, targets, rows, reduce, include_self=False)
    sizes = torch.bincount(bags[kept], minlength=count).to(indices.dtype)
    return result.to(table.dtype), bags.to(indices.dtype), sizes, torch.zeros_like(sizes)


@decomposes("_embedding_bag_backward")
def _embedding_bag_backward(grad: Tensor, indices: Tensor, offsets: Tensor, *args: Any) -> Any:
    bags, sizes, _, count, by_frequency, mode, sparse, weights, *padding = args
    if by_frequency or sparse or mode == 2:
        return NotImplemented
    kept = ((indices != (padding or [-1])[0]) & (bags < len(grad))).nonzero()[:, 0]
    rows = wide(grad)[bags[kept]]
    rows = rows / sizes[bags[kept], None] if mode == 1 else rows
    rows = rows if weights is None else rows * wide(weights[kept, None])
    return rows.new_zeros(count, grad.shape[1]).index_add(0, indices[kept], rows).to(grad.dtype)
