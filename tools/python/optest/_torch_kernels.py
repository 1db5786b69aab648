"""Every operator, mapped to PyTorch. What PyTorch has no counterpart for is skipped."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as functional
from torch import Tensor

from . import _torch_fused  # noqa: F401 (it adds to KERNELS)
from ._torch_mapping import KERNELS as KERNELS
from ._torch_mapping import Axes, Function, Shape, kernel, torch_type, wrapped


def all_axes(x: Tensor, axis: Axes) -> Shape:
    if axis == ():
        raise NotImplementedError("PyTorch takes no axes to mean all of them")
    return tuple(range(x.ndim)) if axis is None else (axis,) if isinstance(axis, int) else axis


def map_plain_operators() -> None:
    """Those that differ from PyTorch's only in how they are called."""

    def unary(f: Function) -> Function:
        return lambda x: f(x)

    def binary(f: Function) -> Function:
        return lambda a, b: f(a, b)

    def over_axes(f: Function) -> Function:
        return lambda x, axis, keepdims: f(x, all_axes(x, axis), keepdim=keepdims)

    def position(f: Function) -> Function:
        return lambda x, axis, keepdims, index_dtype: f(x, axis, keepdim=keepdims).to(
            torch_type(index_dtype)
        )

    def along(f: Function) -> Function:
        return lambda x, axis: f(x, axis)

    for adapt, names in {
        unary: "abs neg relu ceil floor trunc reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 "
        "log1p sin cos tanh erf erfc sigmoid silu softplus lgamma tan sinh cosh asin acos atan "
        "asinh acosh atanh mish isnan isfinite signbit bitwise_not logical_not",
        binary: "add sub mul maximum minimum pow eq ne lt le gt ge atan2 hypot copysign fmod "
        "remainder gcd bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift "
        "logical_and",
        over_axes: "mean amax amin logsumexp",
        position: "argmax argmin",
        along: "cumsum cumprod softmax log_softmax",
    }.items():
        for name in names.split():
            kernel(adapt(getattr(torch, name, None) or getattr(functional, name)), name)
    kernel(binary(torch.true_divide), "real_div")


map_plain_operators()


@kernel
def sign(x: Tensor) -> Tensor:
    return torch.where(x.isnan(), x, torch.sign(x))  # PyTorch's own takes NaN to 0


@kernel
def round_(x: Tensor, decimals: int) -> Tensor:
    return torch.round(x, decimals=decimals) if decimals else torch.round(x)


@kernel
def gelu(x: Tensor, approximate: str) -> Tensor:
    return functional.gelu(x, approximate=approximate)


@kernel
def div(a: Tensor, b: Tensor, rounding: str = "floor") -> Tensor:
    return torch.div(a, b, rounding_mode=None if a.is_floating_point() else rounding)


@kernel
def floor_div(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode="floor")


@kernel
def ceil_div(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode="floor") + (torch.remainder(a, b) != 0)


@kernel
def cbrt(x: Tensor) -> Tensor:
    # PyTorch has none, and float32's third is too coarse an exponent.
    return x.double().abs().pow(1 / 3).copysign(x).to(x.dtype)


@kernel
def leaky_relu(x: Tensor, slope: float) -> Tensor:
    return functional.leaky_relu(x, slope)


@kernel
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    # PyTorch has a slope for each channel, so every element is made a channel.
    x, slope = torch.broadcast_tensors(x, slope)
    return functional.prelu(x.reshape(1, -1), slope.flatten()).reshape(x.shape)


@kernel
def elu(x: Tensor, alpha: float) -> Tensor:
    return functional.elu(x, alpha)


@kernel
def div_no_nan(a: Tensor, b: Tensor) -> Tensor:
    return torch.where(b == 0, 0, div(a, torch.where(b == 0, 1, b)))


@kernel
def where(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return torch.where(condition, a, b)


@kernel
def clip(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    return x.clone() if low is None and high is None else torch.clamp(x, low, high)


@kernel
def cast(x: Tensor, to: np.dtype[Any]) -> Tensor:
    return x.to(torch_type(to), copy=True)


@kernel
def full(shape: Shape, value: float, dtype: np.dtype[Any]) -> Tensor:
    return torch.full(shape, value, dtype=torch_type(dtype))


@kernel
def arange(start: int, stop: int, step: int, dtype: np.dtype[Any]) -> Tensor:
    # PyTorch refuses an empty range, and would count in the narrow type.
    stop = max(start, stop) if step > 0 else min(start, stop)
    return torch.arange(start, stop, step).to(torch_type(dtype))


@kernel
def fake_quant_with_min_max_vars_per_channel(
    x: Tensor, low: Tensor, high: Tensor, num_bits: int, narrow_range: bool
) -> Tensor:
    # PyTorch's own fake quantisation takes ties to even, and so is another operator.
    least, greatest = int(narrow_range), 2**num_bits - 1
    step = (high - low) / (greatest - least)
    zero = torch.floor(torch.clamp(least - low / step, least, greatest) + 0.5)
    floor = (least - zero) * step
    level = torch.floor((torch.clamp(x, floor, (greatest - zero) * step) - floor) / step + 0.5)
    return torch.where(step == 0, 0, level * step + floor)


@kernel
def sum_(x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    return torch.sum(x, all_axes(x, axis), keepdims, dtype=x.dtype)


@kernel
def prod(x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    # PyTorch takes one axis, so several are made one.
    axes = [a + x.ndim if a < 0 else a for a in all_axes(x, axis)]
    lines = x.movedim(axes, list(range(x.ndim - len(axes), x.ndim))).flatten(x.ndim - len(axes))
    y = torch.prod(lines, -1, dtype=x.dtype)
    return y.reshape([1 if a in axes else n for a, n in enumerate(x.shape)]) if keepdims else y


@kernel
def var(x: Tensor, axis: Axes, keepdims: bool, correction: int) -> Tensor:
    return torch.var(x, all_axes(x, axis), correction=correction, keepdim=keepdims)


@kernel
def layer_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    return functional.layer_norm(x, [x.shape[-1]], weight, bias, eps)


@kernel
def rms_norm(x: Tensor, weight: Tensor | None, eps: float) -> Tensor:
    return functional.rms_norm(x, [x.shape[-1]], weight, eps)


@kernel
def matmul(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    transpose_a: bool,
    transpose_b: bool,
    out_dtype: np.dtype[Any],
) -> Tensor:
    a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
    result = torch_type(out_dtype)
    if bias is None and a.dtype == result:
        return a @ b
    if bias is not None and bias.dtype == a.dtype == result and a.ndim == b.ndim == 2:
        return torch.addmm(bias, a, b)
    # Anything else would round the product before the bias is added or the type is changed.
    wide = torch.float32 if a.is_floating_point() else torch.int32
    y = a.to(wide) @ b.to(wide)
    return (y if bias is None else y + bias.to(wide)).to(result)


@kernel
def transpose(x: Tensor, perm: Shape) -> Tensor:
    return x.permute(perm).contiguous()


@kernel
def reshape(x: Tensor, shape: Shape) -> Tensor:
    return x.reshape(shape).contiguous()


@kernel
def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    return x.broadcast_to(shape).contiguous()


@kernel
def pad(x: Tensor, before: Shape, after: Shape, value: float) -> Tensor:
    shape = [sum(parts) for parts in zip(before, x.shape, after)]
    padded: Tensor = assemble(x, x.new_full(shape, value), before)
    return padded


@kernel
def slice_(x: Tensor, starts: Shape, ends: Shape, steps: Shape) -> Tensor:
    # Indexing takes no negative step.
    for axis, bounds in enumerate(zip(starts, ends, steps)):
        picks = list(range(*slice(*bounds).indices(x.shape[axis])))
        x = x.index_select(axis, torch.tensor(picks, dtype=torch.long, device=x.device))
    return x


@kernel
def view(x: Tensor, shape: Shape, offsets: Shape, valid_shape: Shape) -> Tensor:
    for axis, (first, count) in enumerate(zip(offsets, valid_shape)):
        x = x.narrow(axis, first, min(count, x.shape[axis] - first))
    window: Tensor = assemble(x, x.new_zeros(shape), (0,) * x.ndim)
    return window


@kernel
def assemble(tile: Tensor, destination: Tensor, offsets: Shape) -> Tensor:
    result = place = destination.clone()
    for axis, first in enumerate(offsets):
        place = place.narrow(axis, first, tile.shape[axis])
    place.copy_(tile)
    return result


@kernel
def concat(*xs: Tensor, axis: int) -> Tensor:
    return torch.cat(xs, axis)


@kernel
def gather(x: Tensor, index: Tensor, axis: int) -> Tensor:
    return torch.gather(x, axis, wrapped(index, x, axis))


@kernel
def index_select(x: Tensor, index: Tensor, axis: int) -> Tensor:
    picked = torch.index_select(x, axis, wrapped(index, x, axis).flatten())
    axis %= x.ndim
    return picked.reshape(x.shape[:axis] + index.shape + x.shape[axis + 1 :])


@kernel
def scatter(x: Tensor, index: Tensor, source: Tensor, axis: int) -> Tensor:
    return torch.scatter(x, axis, wrapped(index, x, axis), source)


@kernel
def topk(x: Tensor, k: int, axis: int, largest: bool) -> tuple[Tensor, Tensor]:
    values, indices = torch.topk(x, k, axis, largest)
    return values, indices


@kernel
def sort(x: Tensor, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    values, indices = torch.sort(x, axis, descending)
    return values, indices


@kernel
def tril(x: Tensor, diagonal: int) -> Tensor:
    return torch.tril(x, diagonal)


@kernel
def triu(x: Tensor, diagonal: int) -> Tensor:
    return torch.triu(x, diagonal)


@kernel
def one_hot(indices: Tensor, num_classes: int, dtype: np.dtype[Any]) -> Tensor:
    return functional.one_hot(indices.long() % num_classes, num_classes).to(torch_type(dtype))


@kernel
def index_add(x: Tensor, index: Tensor, source: Tensor, axis: int, alpha: float) -> Tensor:
    # PyTorch rounds after every addition, and so adds 16-bit floats in float32 here.
    wide = torch.float32 if x.is_floating_point() else torch.int32
    factor = alpha if x.is_floating_point() else int(alpha)
    targets = wrapped(index, x, axis)
    return x.to(wide).index_add(axis, targets, source.to(wide), alpha=factor).to(x.dtype)


@kernel
def index_put(x: Tensor, values: Tensor, *indices: Tensor, accumulate: bool) -> Tensor:
    wide = torch.float32 if accumulate and x.is_floating_point() else x.dtype
    return x.to(wide).index_put(indices, values.to(wide), accumulate).to(x.dtype)


def philox_words(count: int, key: int, counter: Shape) -> Tensor:
    """PyTorch's generators take no key and counter, so this is made of int64 operations."""
    mask = 2**32 - 1

    def multiply(x: Tensor, constant: int) -> tuple[Tensor, Tensor]:
        low = x * (constant & 0xFFFF)
        high = x * (constant >> 16) + (low >> 16)
        return high >> 16, (high & 0xFFFF) << 16 | low & 0xFFFF

    c, carry = [], torch.arange((count + 3) // 4)
    for word in (counter[0] & mask, counter[0] >> 32, counter[1] & mask, counter[1] >> 32):
        c.append((carry + word) & mask)
        carry = (carry + word) >> 32
    for i in range(10):
        k0, k1 = (key + i * 0x9E3779B9) & mask, ((key >> 32) + i * 0xBB67AE85) & mask
        (high0, low0), (high1, low1) = multiply(c[0], 0xD2511F53), multiply(c[2], 0xCD9E8D57)
        c = [high1 ^ c[1] ^ k0, low1, high0 ^ c[3] ^ k1, low0]
    return torch.stack(c, 1).flatten()[:count]


@kernel
def uniform(shape: Shape, key: int, counter: Shape, dtype: np.dtype[Any]) -> Tensor:
    step = torch.finfo(torch_type(dtype)).eps
    words = philox_words(int(np.prod(shape)), key, counter)
    return ((words % round(1 / step)).float() * step).to(torch_type(dtype)).reshape(shape)


@kernel
def normal(shape: Shape, key: int, counter: Shape, dtype: np.dtype[Any]) -> Tensor:
    count = int(np.prod(shape))
    units = uniform(((count + 1) // 2, 2), key, counter, np.dtype("float32"))
    radius = torch.sqrt(-2 * torch.log(units[:, 0].clamp(min=1e-7)))
    angle = 2 * torch.pi * units[:, 1]
    values = torch.stack([radius * angle.sin(), radius * angle.cos()], 1)
    return values.flatten()[:count].to(torch_type(dtype)).reshape(shape)
