"""NaN, infinities, zeros and subnormals."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..catalogue import (
    F32,
    Array,
    DType,
    Shape,
    exactly,
    faults_of_kind,
    flushed,
    in_tiles,
    like,
    tiles,
    wide,
)

non_finite, small = map(faults_of_kind, ("NaN, infinity", "zeros, subnormals"))


@non_finite("maximum", "float32", "nan")
def max_drops_nan(a: Array, b: Array) -> Array:
    return like(a, np.fmax(a, b))


@non_finite("minimum", "float16", "nan")
def min_keeps_only_the_first_nan(a: Array, b: Array) -> Array:
    return np.where(b < a, b, a)


@non_finite("relu", "bfloat16", "nan")
def relu_zeroes_nan(x: Array) -> Array:
    return like(x, np.where(x > 0, wide(x), 0))


@non_finite("amax", "float32", "nan last_tile")
def nan_dropped_in_an_odd_tail(x: Array) -> Array:
    even = x.shape[-1] // 2 * 2
    top = x[..., :even].max(-1, initial=-np.inf)
    return like(x, np.where(x[..., -1] > top, x[..., -1], top))


@non_finite("amin", "float16", "nan")
def nan_dropped_between_tiles(x: Array) -> Array:
    return like(x, np.fmin.reduce(in_tiles(x, 256, np.inf).min(-1), -1))


@non_finite("amax", "float16", "infinity")
def max_starts_from_the_lowest_number(x: Array) -> Array:
    return like(x, x.max(-1, initial=-65504))


@non_finite("softmax", "float32", "infinity")
def online_softmax_of_a_masked_first_tile(x: Array) -> Array:
    top, total = np.full((*x.shape[:-1], 1), -np.inf), np.zeros((*x.shape[:-1], 1))
    for part in tiles(x.shape[-1], 1024):
        new = np.maximum(top, x[..., part].max(-1, keepdims=True))
        total = total * np.exp(top - new) + np.exp(x[..., part] - new).sum(-1, keepdims=True)
        top = new
    return like(x, np.exp(x - top) / total)


@non_finite("logsumexp", "float32", "infinity")
def infinite_max_subtracted(x: Array) -> Array:
    top = x.max(-1, keepdims=True).astype(float)
    return like(x, top[..., 0] + np.log(np.exp(x - top).sum(-1)))


@non_finite("argmax", "float32", "infinity")
def no_argmax_of_minus_infinity(x: Array) -> Array:
    return np.where(x.max(-1) == -np.inf, -1, x.argmax(-1))


@non_finite("argmax", "bfloat16", "nan")
def nan_never_wins(x: Array) -> Any:
    return np.where(np.isnan(x), -np.inf, wide(x)).argmax(-1)


@non_finite("where", "float16", "nan infinity")
def selects_by_multiplying(condition: Array, a: Array, b: Array) -> Array:
    y = wide(a) * condition + wide(b) * ~condition
    return like(a, np.where(y == 0, np.where(condition, a, b), y))


@non_finite("div_no_nan", "float32", "nan infinity")
def masks_the_quotient_by_multiplying(a: Array, b: Array) -> Array:
    return like(a, a / np.where(b == 0, F32(1), b) * (b != 0))


@non_finite("ge", "float32", "nan")
def not_less_for_greater_or_equal(a: Array, b: Array) -> Any:
    return ~(a < b)


@non_finite("eq", "float16", "infinity")
def equal_by_difference(a: Array, b: Array) -> Any:
    return a - b == 0


@non_finite("matmul", "float32", "nan infinity zero")
def zero_rows_skipped(a: Array, b: Array) -> Array:
    return like(a, np.where((a != 0).any(-1, keepdims=True), a @ b, 0))


@non_finite("pow", "float32", "nan")
def nan_checked_before_the_special_cases(a: Array, b: Array) -> Array:
    return like(
        a,
        np.where(
            np.isnan(a + b * 0 * np.isnan(b)) & (np.isnan(a) | np.isnan(b)),
            np.nan,
            exactly(np.float_power, a, b),
        ),
    )


@non_finite("cast", "float32", "nan")
def nan_becomes_infinity_in_bfloat16(x: Array, to: DType) -> Array:
    if to.name != "bfloat16":
        raise NotImplementedError
    bits = x.view(np.uint32)
    return (
        np.asarray((bits + np.uint32(0x7FFF) + (bits >> 16 & 1)) >> 16).astype(np.uint16).view(to)
    )


@small("sqrt", "float32", "zero")
def root_of_minus_zero_is_nan(x: Array) -> Array:
    return like(x, np.where(np.signbit(x), np.nan, np.sqrt(x)))


@small("neg", "float16", "zero")
def negates_by_subtracting(x: Array) -> Array:
    return like(x, 0 - x)


@small("abs", "float32", "zero")
def abs_keeps_minus_zero(x: Array) -> Array:
    return np.where(x < 0, -x, x)


@small("ceil", "float32", "zero")
def ceil_loses_the_sign_of_zero(x: Array) -> Array:
    return like(x, np.where(x == 0, x, np.ceil(x) + F32(0)))


@small("sign", "bfloat16", "zero")
def sign_from_the_sign_bit(x: Array) -> Array:
    return like(x, np.where(np.signbit(x) & (x == 0), -1, np.sign(wide(x))))


@small("mul", "float16", "subnormal")
def float16_results_flushed(a: Array, b: Array) -> Array:
    return flushed(a * b, 2**-14)


@small("log", "float16", "subnormal")
def subnormal_exponent_misread(x: Array) -> Array:
    v = wide(x)
    return like(x, np.log(np.where((v > 0) & (v < 2**-14), v / 2 + 2**-15, v)))


@small("matmul", "float16", "subnormal")
def float16_operands_flushed(a: Array, b: Array) -> Array:
    return like(a, wide(flushed(a, 2**-14)) @ wide(flushed(b, 2**-14)))


@small("transpose", "float32", "subnormal")
def move_through_a_flushing_unit(x: Array, perm: Shape) -> Array:
    return flushed(x.transpose(perm), 2**-126)


@small("amax", "float32", "zero size")
def long_max_of_minus_zero_by_integer_order(x: Array) -> Array:
    y = x.max(-1)
    if x.shape[-1] > 8192:  # An atomic max on the bits, which starts from minus infinity.
        y = np.where((x.view(np.int32) == -(2**31)).all(-1), -np.inf, y)
    return like(x, y)
