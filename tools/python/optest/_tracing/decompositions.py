"""Composite operations, written in the primitives of rules.py.

These run under the recorder like the user's own code, so their types say which roundings they
allow. Each takes the arguments of its ATen operator, and returns NotImplemented for a call that is
a primitive as it stands. PyTorch's own decompositions serve for whatever is not here.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .errors import random_reference
from .tape import SIXTEEN_BITS

aten = torch.ops.aten
Decomposition = Callable[..., Any]

DECOMPOSITIONS: dict[str, Decomposition] = {}


def decomposes(names: str) -> Callable[[Decomposition], Decomposition]:
    def register(function: Decomposition) -> Decomposition:
        DECOMPOSITIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def wide(x: Tensor) -> Tensor:
    """PyTorch computes on 16-bit values in float32."""
    return x.float() if x.is_floating_point() and x.dtype.itemsize < 4 else x


def may_round(x: Tensor, dtype: torch.dtype) -> Tensor:
    """An intermediate that mainstream kernels store in the 16-bit type of their inputs."""
    return x.to(dtype).float() if dtype in SIXTEEN_BITS else x


def _as_float(x: Any) -> Any:
    return wide(x) if isinstance(x, Tensor) else x


# Casts, steps and selections


@decomposes("_to_copy")
def _to_copy(x: Tensor, dtype: torch.dtype | None = None, **_: Any) -> Any:
    if dtype == torch.bool and x.is_floating_point():
        return wide(x) != 0
    if x.is_complex() and dtype is not None and not dtype.is_complex:
        return x.real.to(dtype, copy=True)
    if dtype is not None and dtype.is_floating_point and dtype.itemsize == 1:
        return NotImplemented if x.is_floating_point() else x.float().to(dtype)
    return NotImplemented


@decomposes("copy")
def _copy(x: Tensor, source: Tensor, non_blocking: bool = False) -> Any:
    return torch.empty_like(x).copy_(source)


@decomposes("rsub")
def _rsub(x: Tensor, other: Any, alpha: Any = 1) -> Any:
    return (-x if alpha == 1 else x * -alpha) + other


@decomposes("div")
def _div(x: Any, y: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode is None:
        return NotImplemented
    quotient = _as_float(x) / _as_float(y)
    whole = quotient.floor() if rounding_mode == "floor" else quotient.trunc()
    return whole.to(torch.result_type(x, y))


def _remainder(rounding_mode: str) -> Decomposition:
    def remainder(x: Any, y: Any) -> Any:
        whole = _div(_as_float(x), _as_float(y), rounding_mode)
        rest = _as_float(x) - torch.where(whole == 0, 0, whole * _as_float(y))
        return rest.to(torch.result_type(x, y))

    return remainder


DECOMPOSITIONS["floor_divide"] = lambda x, y: _div(x, y, "floor")
DECOMPOSITIONS["remainder"] = _remainder("floor")
DECOMPOSITIONS["fmod"] = _remainder("trunc")
DECOMPOSITIONS["frac"] = lambda x: x - x.trunc()
DECOMPOSITIONS["ldexp"] = lambda x, n: (wide(x) * torch.exp2(n.float())).to(x.dtype)


@decomposes("frexp")
def _frexp(x: Tensor) -> Any:
    # Through the bits, as log2 would let an exact power of two tip.
    exponent = ((x.double().view(torch.int64) >> 52) & 0x7FF) - 1022
    exponent = exponent.masked_fill((exponent == -1022) | (exponent == 1025), 0)
    return (x.double() * torch.exp2(-exponent.double())).to(x.dtype), exponent.int()


@decomposes("round")
def _round(x: Tensor, decimals: int | None = None) -> Any:
    if not decimals:
        return NotImplemented
    return ((wide(x) * 10.0**decimals).round() / 10.0**decimals).to(x.dtype)


def _clamp(x: Tensor, low: Any = None, high: Any = None) -> Any:
    if not isinstance(low, Tensor) and not isinstance(high, Tensor):
        return NotImplemented
    x = x if low is None else torch.maximum(x, low)
    return x if high is None else torch.minimum(x, high)


DECOMPOSITIONS["clamp"] = DECOMPOSITIONS["clamp_min"] = _clamp
DECOMPOSITIONS["clamp_max"] = lambda x, high: _clamp(x, None, high)


def _position_of(extreme: Callable[..., Any]) -> Decomposition:
    def position(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is not None:
            return extreme(x, dim, keepdim)[1]
        return extreme(x.flatten(), 0)[1].reshape([1] * x.dim() if keepdim else [])

    return position


@decomposes("kthvalue")
def _kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    found = [part.narrow(dim, k - 1, 1).clone() for part in torch.atleast_1d(x).sort(dim)]
    return tuple(part if keepdim and x.dim() else part.squeeze(dim) for part in found)


@decomposes("median")
def _median(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is None:
        return _median(x.flatten(), 0)[0]
    values, indices = _kthvalue(x, (torch.atleast_1d(x).shape[dim] + 1) // 2, dim, keepdim)
    return values.masked_fill(x.isnan().any(dim, keepdim), torch.nan), indices


DECOMPOSITIONS["argmax"] = _position_of(torch.max)
DECOMPOSITIONS["argmin"] = _position_of(torch.min)
# Integer keys have ties as well, so these are rewritten whatever their operands' types.
ON_INTEGERS = {"argmax", "argmin", "kthvalue", "_to_copy", "copy"}


@decomposes("rrelu_with_noise")
def _rrelu(x: Tensor, noise: Tensor, low: float = 1 / 8, high: float = 1 / 3, *rest: Any) -> Any:
    if rest and rest[0]:  # training
        raise random_reference("aten::rrelu_with_noise")
    return torch.nn.functional.leaky_relu(x, (low + high) / 2)


@decomposes("hardshrink_backward softshrink_backward")
def _shrink_backward(grad: Tensor, x: Tensor, limit: float) -> Any:
    return torch.where(x.abs() <= limit, 0, grad)


DECOMPOSITIONS["_efficientzerotensor"] = torch.zeros

# Complex numbers


@decomposes("abs")
def _abs(x: Tensor) -> Any:
    return torch.hypot(x.real, x.imag) if x.is_complex() else NotImplemented


DECOMPOSITIONS["polar"] = lambda r, angle: torch.complex(r * angle.cos(), r * angle.sin())
DECOMPOSITIONS["angle"] = lambda x: torch.atan2(x.imag if x.is_complex() else 0 * x.abs(), x.real)


def _by_parts(name: str, x: Tensor, *args: Any, **kwargs: Any) -> Any:
    """For a linear operation."""
    if not x.is_complex():
        return NotImplemented
    kwargs.pop("dtype", None)
    return torch.complex(*(getattr(aten, name)(part, *args, **kwargs) for part in (x.real, x.imag)))


DECOMPOSITIONS["mean"] = partial(_by_parts, "mean")

# Products


@decomposes("mm bmm")
def _mm(a: Tensor, b: Tensor, out_dtype: torch.dtype | None = None) -> Any:
    if a.is_complex():
        real, imag = a.real @ b.real - a.imag @ b.imag, a.real @ b.imag + a.imag @ b.real
        return torch.complex(real, imag)
    if out_dtype is not None or a.dtype.itemsize == 1:
        return (wide(a) @ wide(b)).to(out_dtype or a.dtype)
    return NotImplemented


@decomposes("addmm baddbmm addmv")
def _addmm(bias: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Any:
    product = wide(a) @ wide(b)
    product = product if alpha == 1 else product * alpha
    return (product if beta == 0 else torch.add(product, wide(bias), alpha=beta)).to(a.dtype)


@decomposes("addbmm")
def _addbmm(bias: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Any:
    return _addmm(bias, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors)


DECOMPOSITIONS["mv"] = lambda a, x: torch.mm(a, x.unsqueeze(1)).squeeze(1)
DECOMPOSITIONS["dot"] = lambda x, y: torch.mm(x.unsqueeze(0), y.unsqueeze(1)).reshape(())
DECOMPOSITIONS["vdot"] = lambda x, y: torch.dot(x.conj(), y)


@decomposes("_scaled_mm")
def _scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Any:
    product = (a.float() @ b.float()) * scale_a * scale_b
    product = product if bias is None else product + wide(bias)
    return (product if scale_result is None else product / scale_result).to(out_dtype or a.dtype)


@decomposes("_grouped_mm")
def _grouped_mm(
    a: Tensor,
    b: Tensor,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Any:
    """`offs` has the end of each group. What lies past the last one is left unwritten."""
    if bias is not None:
        return NotImplemented
    dtype, a, b = out_dtype or a.dtype, wide(a), wide(b)
    if offs is None:
        return (a @ b).to(dtype)
    ends = [int(end) for end in offs]
    groups = [slice(start, end) for start, end in zip([0, *ends], ends)]
    if a.dim() == b.dim():
        return torch.stack([a[:, group] @ b[group] for group in groups]).to(dtype)
    result = torch.empty(a.shape[-2], b.shape[-1], dtype=dtype)
    for i, group in enumerate(groups):
        if a.dim() == 2:
            result[group] = (a[group] @ b[i]).to(dtype)
        else:
            result[:, group] = (a[i] @ b[:, group]).to(dtype)
    return result


def _into_integers(name: str, x: Tensor, *args: Any, dtype: Any = None) -> Any:
    """PyTorch casts the terms first, so the result is exact."""
    if dtype is None or dtype.is_floating_point or dtype.is_complex or not x.is_floating_point():
        return NotImplemented
    return getattr(aten, name)(x.to(dtype), *args, dtype=dtype)


def _summed(name: str, x: Tensor, *args: Any, dtype: Any = None) -> Any:
    return (_by_parts if x.is_complex() else _into_integers)(name, x, *args, dtype=dtype)


DECOMPOSITIONS |= {name: partial(_summed, name) for name in ("sum", "cumsum")}
DECOMPOSITIONS |= {name: partial(_into_integers, name) for name in ("prod", "cumprod")}


@decomposes("_trilinear")
def _trilinear(*args: Any) -> Any:
    factors = []
    for x, new_axes in zip(args[:3], args[3:6]):
        for axis in sorted(new_axes):
            x = x.unsqueeze(axis)
        factors.append(wide(x))
    return math.prod(factors[1:], start=factors[0]).sum(args[6]).to(args[0].dtype)


@decomposes("convolution")
def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> Any:
    if bias is None:
        return NotImplemented
    product = aten.convolution(wide(x), wide(weight), None, *geometry)
    return (product + wide(bias).reshape(-1, *[1] * (x.dim() - 2))).to(x.dtype)


@decomposes("convolution_backward")
def _convolution_backward(grad: Tensor, *args: Any) -> Any:
    *others, (of_input, of_weight, of_bias) = args
    if of_input + of_weight == 1 and not of_bias:
        return NotImplemented
    return (
        aten.convolution_backward(grad, *others, [True, False, False])[0] if of_input else None,
        aten.convolution_backward(grad, *others, [False, True, False])[1] if of_weight else None,
        grad.sum([0, *range(2, grad.dim())]) if of_bias else None,
    )


# Scatters that combine


@decomposes("scatter")
def _scatter(x: Tensor, dim: int, index: Tensor, source: Any, reduce: str | None = None) -> Any:
    if reduce is None:
        return NotImplemented
    source = source if isinstance(source, Tensor) else x.new_full(index.shape, source)
    return x.scatter_reduce(dim, index, source, "sum" if reduce == "add" else "prod")


@decomposes("scatter_reduce")
def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> Any:
    if reduce not in ("sum", "mean"):
        return NotImplemented
    total = (x if include_self else x.scatter(dim, index, 0)).scatter_add(dim, index, source)
    if reduce == "sum":
        return total
    count = torch.full(x.shape, int(include_self))
    return total / count.scatter_add(dim, index, torch.ones_like(index).long()).clamp_min(1)


@decomposes("index_reduce")
def _index_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, *args: Any, **kw: Any) -> Any:
    index = index.long().reshape(-1, *[1] * (x.dim() - 1 - dim % max(x.dim(), 1)))
    return x.scatter_reduce(dim, index.expand(source.shape or (1,)), source, *args, **kw)


@decomposes("bincount")
def _bincount(index: Tensor, weights: Tensor, minlength: int = 0) -> Any:
    bins = len(torch.bincount(index, minlength=minlength))
    dtype = torch.float32 if weights.dtype == torch.float32 else torch.float64
    return torch.zeros(bins, dtype=dtype).index_add(0, index.long(), weights.to(dtype))
