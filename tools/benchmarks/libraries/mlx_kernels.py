"""MLX's operators as kernels, each called as its manual says. Needs `pip install 'mlx[cpu]'`."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import mlx.core as mx
import mlx.nn as nn
import numpy as np

Array = np.ndarray[Any, Any]
Kernel = Callable[..., Any]
Axes = int | tuple[int, ...] | None


def _to_mlx(x: Array | None) -> Any:
    if x is None:
        return None
    dense = np.array(x, order="C")
    if x.dtype == ml_dtypes.bfloat16:
        return mx.array(dense.view(np.uint16)).view(mx.bfloat16)
    return mx.array(dense, getattr(mx, "bool_" if x.dtype == bool else x.dtype.name))


def _call(function: Kernel, *tensors: Array | None, **attributes: Any) -> Array:
    y = function(*map(_to_mlx, tensors), **attributes)
    if y.dtype != mx.bfloat16:
        return np.array(y)
    result: Array = np.array(y.view(mx.uint16)).view(ml_dtypes.bfloat16)
    return result


def _unary(f: Kernel) -> Kernel:
    return lambda x: _call(f, x)


def _binary(f: Kernel) -> Kernel:
    return lambda a, b: _call(f, a, b)


def _reduction(f: Kernel) -> Kernel:
    return lambda x, axis, keepdims: _call(f, x, axis=axis, keepdims=keepdims)


def _position(f: Kernel) -> Kernel:
    return lambda x, axis, keepdims: _call(f, x, axis=axis, keepdims=keepdims).astype(np.int64)


def _along(f: Kernel) -> Kernel:
    return lambda x, axis: _call(f, x, axis=axis)


for _adapt, _names in {
    _unary: "abs neg=negative sign ceil floor round reciprocal sqrt rsqrt exp expm1 log log2 "
    "log10 log1p sin cos tanh erf sigmoid relu silu softplus",
    _binary: "add sub=subtract mul=multiply real_div=divide pow=power maximum minimum eq=equal "
    "lt=less matmul",
    _reduction: "sum mean prod amax=max amin=min logsumexp",
    _position: "argmax argmin",
    _along: "cumsum softmax log_softmax",
}.items():
    for _name in _names.split():
        _theirs = _name.split("=")[-1]
        globals()[_name.split("=")[0]] = _adapt(getattr(mx, _theirs, None) or getattr(nn, _theirs))


def gelu(x: Array, approximate: str) -> Array:
    return _call(nn.gelu_approx if approximate == "tanh" else nn.gelu, x)


def var(x: Array, axis: Axes, keepdims: bool, correction: int) -> Array:
    return _call(mx.var, x, axis=axis, keepdims=keepdims, ddof=correction)


def layer_norm(x: Array, weight: Array | None, bias: Array | None, eps: float) -> Array:
    return _call(mx.fast.layer_norm, x, weight, bias, eps=eps)


def rms_norm(x: Array, weight: Array | None, eps: float) -> Array:
    return _call(mx.fast.rms_norm, x, weight, eps=eps)
