"""Kernels that are right: libraries, the NPU model's, and other orders and formulas."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import philox
from .catalogue import (
    F32,
    Array,
    DType,
    Function,
    Kernel,
    Shape,
    add,
    in_tiles,
    like,
    stable_softmax,
    tiles,
    wide,
)

FLOATS = "float32 float16 bfloat16"


def correct(op: str, dtypes: str, contract: str = "") -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        for dtype in dtypes.split():
            add(Kernel(f"{function.__name__}/{op}/{dtype}", op, dtype, function, contract=contract))
        return function

    return register


def add_libraries() -> None:
    """Under the default contract, unless a file is named."""
    for backend, contract, calls in (
        (
            "torch:cpu",
            "",
            "exp/float32 tanh/float16 sigmoid/bfloat16 lgamma/float32 pow/float32 div/int32 "
            "sum/float32 "
            "mean/float16 var/float32 cumsum/float32 softmax/float32 softmax/float16 "
            "layer_norm/float32 layer_norm/bfloat16 "
            "rms_norm/float32 argmax/float32 matmul/float32 gather/float32",
        ),
        ("plugin:onednn", "", "sqrt/float32 tanh/float32 mean/float32 matmul/float32"),
        (
            "npu",
            "",
            "exp/float16 sin/float32 lgamma/float32 gelu/bfloat16 sum/float16 var/float32 "
            "softmax/bfloat16 "
            "layer_norm/float16 cumsum/float32 matmul/float16 matmul/int8 normal/float32",
        ),
    ):
        for call in calls.split():
            op, dtype = call.split("/")
            add(Kernel(f"{backend}/{call}", op, dtype, backend=backend, contract=contract))


def add_numpy_functions() -> None:
    def widened(f: Function) -> Function:
        return lambda x: like(x, f(wide(x)))

    for op, dtype in (
        ("sqrt", "float32"),
        ("exp", "float16"),
        ("log1p", "bfloat16"),
        ("tanh", "float32"),
        ("expm1", "float32"),
        ("cos", "float16"),
    ):
        add(Kernel(f"numpy/{op}/{dtype}", op, dtype, widened(getattr(np, op))))
    add(Kernel("numpy/add/float16", "add", "float16", lambda a, b: a + b))
    add(Kernel("numpy/div/int64", "div", "int64", lambda a, b: a // b))
    add(Kernel("numpy/maximum/float32", "maximum", "float32", lambda a, b: np.maximum(a, b)))
    add(Kernel("numpy/argmin/float16", "argmin", "float16", lambda x, axis: x.argmin(axis)))


add_libraries()
add_numpy_functions()


def serially(terms: Array, axis: int = -1) -> Array:
    if terms.shape[axis] == 0:
        return np.asarray(terms.sum(axis))
    return np.asarray(np.cumsum(terms, axis, F32).take(-1, axis))


def in_lanes(terms: Array, lanes: int) -> Array:
    return serially(serially(in_tiles(terms, lanes), -2))


def in_blocks(terms: Array, block: int) -> Array:
    return serially(serially(in_tiles(terms, block)))


def add_orders() -> None:
    def summing(order: Function) -> Function:
        return lambda x: like(x, order(wide(x)))

    orders: dict[str, Function] = {
        "serial": serially,
        "backwards": lambda terms: serially(terms[..., ::-1]),
        "4_lanes": functools.partial(in_lanes, lanes=4),
        "32_lanes": functools.partial(in_lanes, lanes=32),
        "blocks_of_100": functools.partial(in_blocks, block=100),
        "blocks_of_4096": functools.partial(in_blocks, block=4096),
    }
    for i, (name, order) in enumerate(orders.items()):
        for dtype in ("float32", FLOATS.split()[1 + i % 2]):
            add(Kernel(f"{name}/sum/{dtype}", "sum", dtype, summing(order)))


add_orders()


@correct("sum", "float32")
def pairwise(x: Array, axis: Any, keepdims: bool) -> Array:
    return like(x, x.sum(axis, keepdims=keepdims))


@correct("sum", "float32")
def atomics_in_any_order(x: Array) -> Array:
    partials = in_tiles(x, 256).sum(-1)
    return like(
        x,
        serially(np.random.default_rng().permutation(partials, -1) if partials.size else partials),
    )


@correct("mean", "float32")
def times_the_reciprocal(x: Array) -> Array:
    return like(x, in_lanes(x, 16) * (1 / F32(x.shape[-1])))


@correct("prod", "float32 float16")
def product_in_lanes(x: Array) -> Array:
    return like(x, in_tiles(wide(x), 8, 1).prod(-2).prod(-1))


@correct("cumsum", "float32 bfloat16")
def scan_of_blocks(x: Array) -> Array:
    blocks = np.cumsum(in_tiles(wide(x), 128), -1)
    blocks[..., 1:, :] += np.cumsum(blocks[..., :-1, -1:], -2)
    return like(x, blocks.reshape(*x.shape[:-1], blocks.shape[-2] * 128)[..., : x.shape[-1]])


@correct("softmax", "float32 float16")
def online(x: Array) -> Array:
    v = wide(x)
    top, total = np.full((*x.shape[:-1], 1), -np.inf, F32), np.zeros((*x.shape[:-1], 1), F32)
    for part in tiles(x.shape[-1], 128):
        new = np.maximum(top, v[..., part].max(-1, keepdims=True))
        shift = np.where(new == -np.inf, F32(0), new)
        total = total * np.exp(top - shift) + np.exp(v[..., part] - shift).sum(-1, keepdims=True)
        top = new
    return like(x, np.exp(v - top) * (1 / total))


@correct("softmax", "bfloat16")
def three_passes(x: Array, axis: int) -> Array:
    return like(x, stable_softmax(wide(x), axis))


@correct("softmax", "float32")
def through_exp2(x: Array) -> Array:
    e = np.exp2((x - x.max(-1, keepdims=True)) * F32(np.log2(np.e)))
    return like(x, e / in_lanes(e, 8)[..., None])


@correct("log_softmax", "float32")
def minus_the_logsumexp(x: Array) -> Array:
    """Only on logits of a usual size: a greater max would swallow the logarithm."""
    top = x.max(-1, keepdims=True)
    x = x - np.where(np.abs(top) > 2048, top, F32(0))
    top = x.max(-1, keepdims=True)
    return like(x, x - (top + np.log(np.exp(x - top).sum(-1, keepdims=True))))


@correct("var", "float32 float16")
def two_passes(x: Array, correction: int) -> Array:
    d = wide(x) - (serially(wide(x)) / F32(x.shape[-1]))[..., None]
    return like(x, serially(d * d) / F32(max(x.shape[-1] - correction, 0)))


@correct("var", "float32")
def merged_moments(x: Array) -> Array:
    count, mean, squares = 0, np.zeros(x.shape[:-1], F32), np.zeros(x.shape[:-1], F32)
    for part in tiles(x.shape[-1], 64):
        block, n = x[..., part], x[..., part].shape[-1]
        delta = block.mean(-1) - mean
        squares = squares + block.var(-1) * F32(n) + delta * delta * F32(count * n / (count + n))
        mean, count = mean + delta * F32(n / (count + n)), count + n
    return like(x, squares / F32(count))


@correct("layer_norm", "float32 float16")
def centred_then_scaled(x: Array, weight: Array | None, bias: Array | None, eps: float) -> Array:
    d = wide(x) - wide(x).mean(-1, keepdims=True)
    y = d * (1 / np.sqrt((d * d).mean(-1, keepdims=True) + F32(eps)))
    y = y if weight is None else y * wide(weight)
    return like(x, y if bias is None else y + wide(bias))


@correct("rms_norm", "bfloat16")
def squares_in_lanes(x: Array, eps: float) -> Array:
    return like(
        x, wide(x) / np.sqrt(in_lanes(wide(x) ** 2, 64)[..., None] / F32(x.shape[-1]) + F32(eps))
    )


@correct("rms_norm", "float16 bfloat16")
def rounded_before_the_weight(x: Array, weight: Array | None, eps: float) -> Array:
    unit = like(x, wide(x) / np.sqrt((wide(x) ** 2).mean(-1, keepdims=True) + F32(eps)))
    return unit if weight is None else like(x, wide(unit) * wide(weight))


@correct("matmul", "float32 bfloat16")
def split_k(a: Array, b: Array, bias: Array | None) -> Array:
    total = wide(a)[..., :0] @ wide(b)[..., :0, :]
    for part in tiles(a.shape[-1], 48):
        total += wide(a)[..., part] @ wide(b)[..., part, :]
    return like(a, total if bias is None else total + wide(bias))


@correct("matmul", "float32")
def unfused_serial_products(a: Array, b: Array) -> Array:
    return like(a, serially(a[..., :, None, :] * b.swapaxes(-1, -2)[..., None, :, :]))


@correct("mul", "float32")
def flushes_subnormals(a: Array, b: Array, out: Array) -> None:
    def flush(v: Array) -> Array:
        return np.where(np.abs(v) < 2**-126, np.copysign(F32(0), v), v)

    out[...] = flush(flush(a) * flush(b))


@correct("uniform", "float32 bfloat16")
def philox_uniform(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    return philox.shaped(philox.units(philox.words(shape, key, counter), dtype), shape, dtype)


@correct("normal", "float16")
def philox_normal(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    return philox.shaped(philox.box_muller(philox.words(shape, key, counter)), shape, dtype)


@correct("normal", "float32 bfloat16", "own_stream.textproto")
def ziggurat(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    return np.asarray(np.random.default_rng([key, *counter]).standard_normal(shape)).astype(dtype)


@correct("uniform", "float32 bfloat16", "own_stream.textproto")
def high_bits_of_pcg(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    size = 2 << philox.FRACTION_BITS[dtype.name]
    return np.asarray(
        np.random.default_rng([key, *counter]).integers(0, size, shape) / size
    ).astype(dtype)
