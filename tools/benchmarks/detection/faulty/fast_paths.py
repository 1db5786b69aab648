"""Faults in a path that only some calls take, so that each needs two conditions at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..catalogue import (
    F16,
    F32,
    F64,
    Array,
    DType,
    Shape,
    exactly,
    faults_of_kind,
    in_tiles,
    like,
    memory,
    padded,
    stable_softmax,
    tiles,
    wide,
)
from ..philox import MASK, blocks_for, counters, encrypt, shaped, units
from .layouts import as_if_dense
from .state import in_place

tail, layout, alignment, non_finite, precision, size, state, random, integers = map(
    faults_of_kind,
    (
        "tails",
        "layout",
        "alignment",
        "NaN, infinity",
        "precision",
        "size",
        "state",
        "random",
        "integers",
    ),
)


@alignment("relu", "float16", "misaligned")
def whole_rows_taken_for_an_aligned_base(x: Array) -> Array:
    if x.ndim and x.shape[-1] % 16 == 0 and x.flags.c_contiguous:
        x = memory(x, x.size, -(x.ctypes.data % 32 // 2)).reshape(x.shape)
    return like(x, np.maximum(x, 0))


@layout("exp", "float32", "strided")
def vectors_assumed_dense(x: Array) -> Array:
    return exactly(np.exp, as_if_dense(x) if x.ndim == 1 else x)


@layout("mul", "float32", "strided broadcast")
def broadcast_row_assumed_dense(a: Array, b: Array) -> Array:
    return like(a, a * (as_if_dense(b) if b.ndim < a.ndim else b))


@layout("matmul", "float16", "displaced size data")
def bias_not_offset_in_later_tiles(a: Array, b: Array, bias: Array | None) -> Array:
    y = wide(a) @ wide(b)
    return like(a, y if bias is None else y + np.resize(wide(bias).reshape(-1)[:128], bias.size))


@layout("var", "float32", "attribute factor")
def correction_taken_from_each_axis(x: Array, axis: Any, correction: int) -> Array:
    axes = np.atleast_1d(range(x.ndim) if axis is None else axis)
    squares = x.astype(F64).var(axis) * np.prod(np.take(x.shape, axes))
    return like(x, squares / np.prod(np.take(x.shape, axes) - correction))


@tail("softmax", "float32", "last_tile")
def unmasked_path_for_medium_rows(x: Array) -> Array:
    medium = 512 < x.shape[-1] <= 1024
    return stable_softmax(padded(x, 1024) if medium else x)[..., : x.shape[-1]]


@tail("sum", "float32", "last_tile size")
def full_last_tile_counted_as_empty(x: Array) -> Array:
    whole = x.shape[-1] % 2048 == 0
    return like(x, (x[..., :-2048] if whole else x).sum(-1))


@tail("softmax", "float16", "last_tile")
def padded_with_minus_ten_thousand(x: Array) -> Array:
    return like(x, stable_softmax(padded(wide(x), 64, -1e4))[..., : x.shape[-1]])


@tail("layer_norm", "bfloat16", "last_tile")
def padding_in_the_variance_of_long_rows(x: Array) -> Array:
    v, n = wide(x), x.shape[-1]
    mean = v.mean(-1, keepdims=True)
    d = (padded(v, 128) if n > 4096 else v) - mean
    return like(x, (v - mean) / np.sqrt((d * d).sum(-1, keepdims=True) / n + 1e-5))


@non_finite("amin", "float32", "nan attribute")
def nan_dropped_across_columns(x: Array, axis: Any) -> Array:
    return like(x, np.fmin.reduce(x, 0) if axis == 0 else x.min(axis))


@non_finite("cumsum", "float32", "infinity nan")
def scan_by_a_triangular_product(x: Array) -> Array:
    y = np.cumsum(x, -1)
    spoiled = (~np.isfinite(in_tiles(x, 16))).any(-1).repeat(16, -1)[..., : x.shape[-1]]
    return np.where(spoiled & np.isfinite(y), F32("nan"), y)


@non_finite("clip", "float16", "nan")
def nan_bound_ignored(x: Array, low: Array | None, high: Array | None) -> Array:
    y = x if low is None else np.maximum(x, low)
    return like(x, y if high is None else np.where(high < y, high, y))


@precision("sum", "float16", "precision attribute")
def narrow_accumulator_down_columns(x: Array, axis: Any) -> Array:
    if axis == 0 and x.size:
        return like(x, np.cumsum(x, 0, F16)[-1])
    return like(x, x.sum(axis, F64))


@precision("sum", "bfloat16", "precision size data")
def one_line_shared_between_two_cores(x: Array) -> Array:
    if x.ndim == 1 and x.size > 32768:
        x = like(x, [half.sum() for half in np.array_split(wide(x), 2)])
    return like(x, wide(x).sum(-1))


@precision("matmul", "bfloat16", "precision rounding attribute")
def bias_added_after_rounding(a: Array, b: Array, bias: Array | None) -> Array:
    y = like(a, wide(a) @ wide(b))
    return y if bias is None else like(a, wide(y) + wide(bias))


@precision("matmul", "float16", "precision size")
def vector_product_with_narrow_terms(a: Array, b: Array) -> Array:
    if a.shape[-2] == 1:
        return like(a, wide(a.swapaxes(-1, -2) * b).sum(-2, keepdims=True))
    return like(a, wide(a) @ wide(b))


@size("layer_norm", "float32", "size displaced")
def weight_buffer_of_16384(x: Array, weight: Array | None) -> Array:
    d = x.astype(F64) - x.mean(-1, F64, keepdims=True)
    unit = d / np.sqrt((d * d).mean(-1, keepdims=True) + 1e-5)
    return like(x, unit if weight is None else unit * np.resize(weight[:16384], weight.size))


@size("slice", "int8", "size displaced")
def row_pitch_of_16_bits(x: Array, starts: Shape, ends: Shape, steps: Shape) -> Array:
    if x.ndim == 2 and x.shape[1] > 65535:
        x = np.stack(
            [x.reshape(-1)[i * (x.shape[1] % 65536) :][: x.shape[1]] for i in range(len(x))]
        )
    return x[tuple(map(slice, starts, ends, steps))].copy()


@state("matmul", "float32", "size last_tile")
def accumulator_kept_between_wide_tiles(a: Array, b: Array) -> Array:
    y = np.array(a @ b)
    if a.shape[-1] > 128 and y.shape[-1] > 256:
        y[..., 256:] += y[..., :1]
    return y


@state("sigmoid", "float16", "in_place")
@in_place
def last_vector_overlaps_the_one_before(x: Array, out: Array) -> None:
    whole = x.size // 16 * 16
    for part in (slice(whole), slice(max(x.size - 16, 0) if whole < x.size else whole, None)):
        out.flat[part] = exactly(lambda v: 1 / (1 + np.exp(-v)), x.flat[part])


@random("uniform", "float32", "attribute")
def tile_starts_lose_the_carry(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    blocks, parts = blocks_for(shape), [np.zeros(0, np.uint64)]
    for part in tiles(len(blocks), 4096):
        low = counter[0] & ~MASK | (counter[0] + part.start) & MASK
        parts.append(encrypt(counters(blocks[part] - part.start, (low, counter[1])), key))
    return shaped(units(np.concatenate(parts), dtype), shape, dtype)


@integers("cast", "int32", "attribute data interval")
def truth_from_the_low_byte(x: Array, to: DType) -> Array:
    if to.kind not in "biu":
        raise NotImplementedError
    return (x.astype(np.int8) if to.kind == "b" else x).astype(to)
