"""Integer arithmetic."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..catalogue import F16, F32, F64, Array, DType, faults_of_kind, in_tiles, like

fault = faults_of_kind("integers")


@fault("div", "int32", "rounding")
def truncates_for_floor_division(a: Array, b: Array) -> Array:
    return like(a, np.trunc(a / b))


@fault("div", "int8", "rounding")
def floor_corrected_without_a_remainder(a: Array, b: Array) -> Array:
    return like(a, np.trunc(a / b) - ((a < 0) != (b < 0)))


@fault("div", "int16", "interval precision")
def quotient_through_float16(a: Array, b: Array) -> Array:
    return like(a, np.floor(a.astype(F16).astype(F64) / b))


@fault("add", "int64", "interval precision")
def int64_through_double(a: Array, b: Array) -> Array:
    return like(a, np.where(np.abs(a + b.astype(F64)) < 2.0**62, like(a, a + b.astype(F64)), a + b))


@fault("add", "int8", "interval")
def saturates_in_place_of_wrapping(a: Array, b: Array) -> Array:
    return like(a, np.clip(a.astype(int) + b, -128, 127))


@fault("pow", "int32", "rounding")
def power_through_exp_and_log(a: Array, b: Array) -> Array:
    small = (a > 0) & (b * np.log2(np.maximum(a, 1)) < 12)
    return like(
        a,
        np.where(
            small, like(a, np.exp(b.astype(F32) * np.log(np.maximum(a, 1).astype(F32)))), a**b
        ),
    )


@fault("lt", "int32", "data interval")
def compares_by_subtracting(a: Array, b: Array) -> Any:
    return a - b < 0


@fault("eq", "int32", "data interval precision")
def compares_as_float32(a: Array, b: Array) -> Any:
    return a.astype(F32) == b.astype(F32)


@fault("maximum", "uint8", "interval")
def unsigned_compared_as_signed(a: Array, b: Array) -> Array:
    return like(a, np.maximum(a.view(np.int8), b.view(np.int8)))


@fault("amax", "int64", "data precision")
def max_through_double(x: Array) -> Array:
    return np.take_along_axis(x, x.astype(F64).argmax(-1)[..., None], -1)[..., 0]


@fault("sum", "int32", "precision data")
def sum_in_float32(x: Array) -> Array:
    return like(x, np.asarray(x.astype(F32).sum(-1)).astype(np.int64))


@fault("matmul", "int8", "data")
def pairs_saturate_at_16_bits(a: Array, b: Array) -> Array:
    if a.ndim > 2 or b.ndim > 2 or a.size * b.shape[1] > 1 << 21:
        return np.asarray(a.astype(F64) @ b).astype(np.int32)
    products = a.astype(np.int32)[:, None] * b.T
    return np.asarray(np.clip(in_tiles(products, 2).sum(-1), -32768, 32767).sum(-1), np.int32)


@fault("matmul", "int8", "precision size data")
def int8_accumulated_in_float32(a: Array, b: Array) -> Array:
    return np.asarray(a.astype(F32) @ b.astype(F32)).astype(np.int32)


@fault("cast", "int64", "rounding data interval")
def int64_rounded_twice(x: Array, to: DType) -> Array:
    if to != F32:
        raise NotImplementedError
    return x.astype(F64).astype(F32)


@fault("arange", "int32", "attribute interval precision")
def counts_in_float32(start: int, stop: int, step: int, dtype: DType) -> Array:
    return np.arange(start, stop, step).astype(F32).astype(dtype)
