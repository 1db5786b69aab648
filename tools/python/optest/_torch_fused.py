"""The fused and quantised operators, mapped to PyTorch as models call it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as functional
from torch import Tensor

from ._torch_mapping import Shape, kernel, torch_type


@kernel
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    scale: float,
    causal: str,
    window_left: int,
    window_right: int,
    softcap: float,
) -> tuple[Tensor, Tensor]:
    """PyTorch gives no lse and has no softcap, so those are plain float32."""
    rows, keys = q.shape[2], k.shape[2]
    offsets = torch.arange(keys, device=q.device) - torch.arange(rows, device=q.device)[:, None]
    offsets -= keys - rows if causal == "bottom_right" else 0
    right = 0 if causal != "none" else window_right
    seen = ((offsets >= -window_left) | (window_left < 0)) & ((offsets <= right) | (right < 0))
    if mask is None:
        allowed = seen
    else:
        allowed = mask & seen if mask.dtype == torch.bool else mask.masked_fill(~seen, -math.inf)
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))

    scores = q.float() @ k.float().mT * scale
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    keeps = allowed.dtype == torch.bool
    scores = scores.masked_fill(~allowed, -math.inf) if keeps else scores + allowed
    lse = scores.logsumexp(-1)
    if softcap or not (keeps or allowed.dtype == q.dtype):
        shares = scores.softmax(-1).masked_fill(lse[..., None] == -math.inf, 0)
        return (shares @ v.float()).to(q.dtype), lse
    # Without a mask, PyTorch may choose its fastest kernel.
    plain = mask is None and window_left < 0 and (causal == "top_left" or right < 0)
    output = functional.scaled_dot_product_attention(
        q, k, v, None if plain else allowed, is_causal=plain and causal == "top_left", scale=scale
    )
    return output, lse


@kernel
def paged_attention(
    q: Tensor, k_cache: Tensor, v_cache: Tensor, block_table: Tensor, lengths: Tensor, scale: float
) -> Tensor:
    output = q.new_zeros((*q.shape[:2], v_cache.shape[3]))
    for i, length in enumerate(lengths.tolist()):
        if length == 0:
            continue
        pages = block_table[i, : math.ceil(length / k_cache.shape[1])]
        k, v = (cache[pages].flatten(0, 1)[:length].transpose(0, 1) for cache in (k_cache, v_cache))
        rows = q[i].unflatten(0, (k.shape[0], -1))
        heads = functional.scaled_dot_product_attention(rows[None], k[None], v[None], scale=scale)
        output[i] = heads.flatten(0, 2)
    return output


@kernel
def cache_write(cache: Tensor, x: Tensor, slots: Tensor) -> None:
    page, used = cache.shape[1], slots != -1
    cache[slots[used] // page, slots[used] % page] = x[used]


@kernel
def rope(
    x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None, interleaved: bool
) -> Tensor:
    cos, sin = ((table if positions is None else table[positions])[:, None] for table in (cos, sin))
    pairs = cos.shape[-1]
    first = slice(0, 2 * pairs, 2) if interleaved else slice(0, pairs)
    second = slice(1, 2 * pairs, 2) if interleaved else slice(pairs, 2 * pairs)
    y = x.clone()
    y[..., first] = x[..., first] * cos - x[..., second] * sin
    y[..., second] = x[..., second] * cos + x[..., first] * sin
    return y


@kernel
def swiglu(x: Tensor) -> Tensor:
    gate, factor = x.tensor_split(2, -1)
    return functional.silu(gate) * factor


@kernel
def geglu(x: Tensor, approximate: str) -> Tensor:
    gate, factor = x.tensor_split(2, -1)
    return functional.gelu(gate, approximate=approximate) * factor


@kernel
def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    total = x + residual
    return functional.rms_norm(total, [x.shape[-1]], weight, eps), total


@kernel
def group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> Tensor:
    return torch.group_norm(x, groups, weight, bias, eps)


def code_type(to: np.dtype[Any]) -> tuple[Any, Any]:
    """PyTorch's type for quantised codes, and its range."""
    if to.name not in ("int8", "uint8", "int16", "uint16") and not to.name.startswith("float8"):
        raise NotImplementedError(f"PyTorch has no conversion to {to.name}")
    dtype = torch_type(to)
    return dtype, torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)


def spread(entries: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point in float32, such that it broadcasts to x."""
    if block_size:
        return entries.float().repeat_interleave(block_size, axis).narrow(axis, 0, x.shape[axis])
    if entries.numel() == 1:
        return entries.float().reshape(())
    return entries.float().reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


@kernel
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None,
    to: np.dtype[Any],
    axis: int,
    block_size: int,
) -> Tensor:
    dtype, limits = code_type(to)
    codes = x.float() / spread(scale, x, axis, block_size)
    if not dtype.is_floating_point:
        codes = codes.round()
    if zero_point is not None:
        codes = codes + spread(zero_point, x, axis, block_size)
    return codes.clamp(limits.min, limits.max).to(dtype)


@kernel
def dequantize(
    x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int, block_size: int
) -> Tensor:
    codes = x.float() if zero_point is None else x.float() - spread(zero_point, x, axis, block_size)
    return (codes * spread(scale, x, axis, block_size)).to(scale.dtype)


def in_blocks(x: Tensor, block_size: int) -> Tensor:
    size = min(block_size or x.shape[-1], x.shape[-1])
    blocks: Tensor = functional.pad(x.float(), (0, -x.shape[-1] % size)).unflatten(-1, (-1, size))
    return blocks


@kernel
def dynamic_quantize(x: Tensor, to: np.dtype[Any], block_size: int) -> tuple[Tensor, Tensor]:
    dtype, limits = code_type(to)
    blocks = in_blocks(x, block_size)
    scale = blocks.abs().amax(-1, keepdim=True) / limits.max
    quotients = (blocks / torch.where(scale == 0, 1, scale)).clamp(-limits.max, limits.max)
    codes = (quotients if dtype.is_floating_point else quotients.round()).flatten(-2)
    return codes[..., : x.shape[-1]].to(dtype), scale.squeeze(-1)


@kernel
def mx_quantize(
    x: Tensor, to: np.dtype[Any], block_size: int, scale_rounding: str
) -> tuple[Tensor, Tensor]:
    dtype, limits = code_type(to)
    blocks = in_blocks(x, block_size).double()
    amax = blocks.abs().amax(-1, keepdim=True)
    fraction, exponent = torch.frexp(amax)
    greatest_fraction, greatest_exponent = math.frexp(limits.max)
    exponent = exponent - greatest_exponent
    if scale_rounding == "up":
        exponent = exponent + (fraction > greatest_fraction)
    scale = torch.where(amax.isfinite(), torch.exp2(exponent.clamp(min=-127).double()), math.nan)
    codes = (blocks / scale).clamp(-limits.max, limits.max).flatten(-2)[..., : x.shape[-1]]
    return codes.to(dtype), scale.squeeze(-1).to(torch.float8_e8m0fnu)


def over_blocks(entries: Tensor, factor: Tensor, listed_axis: int, block_size: int) -> Tensor:
    """One of scaled_matmul's scales in float32, such that it broadcasts to its factor."""
    entries = entries.float()
    if entries.ndim < 2:
        return entries.reshape((-1, 1) if listed_axis == 0 else (1, -1))
    for axis, (count, extent) in enumerate(zip(entries.shape, factor.shape)):
        if count not in (1, extent):
            fitted = extent // count if extent % count == 0 else 1 << (extent // count).bit_length()
            entries = entries.repeat_interleave(block_size or fitted, axis).narrow(axis, 0, extent)
    return entries


@kernel
def scaled_matmul(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor | None,
    b_scale: Tensor | None,
    b_zero_point: Tensor | None,
    bias: Tensor | None,
    out_dtype: np.dtype[Any],
    block_size: int,
) -> Tensor:
    left, right = a.float(), b.float()
    if a_scale is not None:
        left = left * over_blocks(a_scale, a, 0, block_size)
    if b_zero_point is not None:
        right = right - over_blocks(b_zero_point, b, 1, block_size)
    if b_scale is not None:
        right = right * over_blocks(b_scale, b, 1, block_size)
    if a.element_size() == 2:
        right = right.to(a.dtype).float()
    product = left @ right
    return (product if bias is None else product + bias).to(torch_type(out_dtype))


@kernel
def grouped_matmul(a: Tensor, b: Tensor, group_sizes: Tensor) -> Tensor:
    if not a.is_floating_point():
        a, b = a.int(), b.int()
    return torch.cat(
        [a_part @ b_part for a_part, b_part in zip(torch.split(a, group_sizes.tolist()), b)]
    )


@kernel
def moe_gate(logits: Tensor, k: int, renormalize: bool) -> tuple[Tensor, Tensor]:
    weights, experts = logits.softmax(-1, dtype=torch.float32).topk(k)
    if renormalize:
        weights = weights / weights.sum(-1, keepdim=True)
    return weights.to(logits.dtype), experts


@kernel
def cross_entropy(
    logits: Tensor, targets: Tensor, ignore_index: int, label_smoothing: float
) -> Tensor:
    # Models widen the logits first, as PyTorch stores its log_softmax in their type.
    losses = functional.cross_entropy(
        logits.float().reshape(-1, logits.shape[-1]),
        targets.long().flatten(),
        ignore_index=ignore_index,
        reduction="none",
        label_smoothing=label_smoothing,
    )
    return losses.reshape(targets.shape).to(logits.dtype)


@kernel
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: Shape,
    pads: Shape,
    dilations: Shape,
    groups: int,
) -> Tensor:
    if pads[:2] != pads[2:]:
        x, pads = functional.pad(x, (pads[1], pads[3], pads[0], pads[2])), (0, 0)
    return functional.conv2d(x, weight, bias, strides, pads[:2], dilations, groups)


def pool_pads(window: Shape, pads: Shape) -> Shape:
    if pads[:2] != pads[2:] or any(2 * pad > extent for pad, extent in zip(pads, window)):
        raise NotImplementedError("PyTorch pads a pool evenly, and by half a window at most")
    return pads[:2]


@kernel
def max_pool2d(x: Tensor, window: Shape, strides: Shape, pads: Shape, ceil_mode: bool) -> Tensor:
    return torch.max_pool2d(x, window, strides, pool_pads(window, pads), ceil_mode=ceil_mode)


@kernel
def avg_pool2d(
    x: Tensor, window: Shape, strides: Shape, pads: Shape, ceil_mode: bool, count_pads: bool
) -> Tensor:
    return functional.avg_pool2d(x, window, strides, pool_pads(window, pads), ceil_mode, count_pads)


@kernel
def softmax_backward(grad: Tensor, y: Tensor, axis: int) -> Tensor:
    return torch._softmax_backward_data(grad, y, axis, y.dtype)


@kernel
def rms_norm_backward(grad: Tensor, x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, ...]:
    with torch.enable_grad():
        leaves = [tensor.detach().requires_grad_() for tensor in (x, weight)]
        y = functional.rms_norm(leaves[0], [x.shape[-1]], leaves[1], eps)
        return torch.autograd.grad(y, leaves, grad)


@kernel
def layer_norm_backward(grad: Tensor, x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, ...]:
    with torch.enable_grad():
        leaves = [t.detach().requires_grad_() for t in (x, weight, torch.zeros_like(weight))]
        y = functional.layer_norm(leaves[0], [x.shape[-1]], leaves[1], leaves[2], eps)
        return torch.autograd.grad(y, leaves, grad)
