"""Range, approximations, precision and rounding."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..catalogue import (
    F16,
    F32,
    F64,
    Array,
    DType,
    exactly,
    faults_of_kind,
    in_tiles,
    keep_bits,
    like,
    stable_softmax,
    tiles,
    wide,
)

overflow, series, precision, rounding = map(
    faults_of_kind, ("range", "approximation", "precision", "rounding, ties")
)


@overflow("tanh", "float16", "interval")
def tanh_through_an_exp_that_overflows(x: Array) -> Array:
    e = np.expm1(2 * wide(x))
    return like(x, e / (e + 2))


@overflow("sigmoid", "bfloat16", "interval")
def sigmoid_as_e_over_one_plus_e(x: Array) -> Array:
    e = np.exp(wide(x))
    return like(x, e / (1 + e))


@overflow("softplus", "float32", "interval")
def softplus_without_a_threshold(x: Array) -> Array:
    return like(x, np.log1p(exactly(np.exp, x).astype(F64)))


@overflow("exp", "float32", "interval")
def argument_clamped_at_87(x: Array) -> Array:
    return exactly(lambda v: np.where(v > 88.73, np.inf, np.exp(np.minimum(v, 87))), x)


@overflow("softmax", "float32", "data")
def softmax_without_the_max(x: Array) -> Array:
    e = np.exp(x)
    return like(x, e / e.sum(-1, keepdims=True))


@overflow("log_softmax", "float32", "data")
def log_of_the_softmax(x: Array) -> Array:
    return like(x, np.log(stable_softmax(x)))


@overflow("log_softmax", "float32", "data")
def logarithm_swallowed_by_the_max(x: Array) -> Array:
    top = x.max(-1, keepdims=True)
    return like(x, x - (top + np.log(np.exp(x - top).sum(-1, keepdims=True))))


@overflow("var", "float32", "data precision")
def variance_from_the_mean_of_squares(x: Array) -> Array:
    return like(x, (x * x).mean(-1) - x.mean(-1) ** 2)


@overflow("layer_norm", "bfloat16", "data precision")
def one_pass_layer_norm(x: Array) -> Array:
    v = wide(x)
    mean = v.mean(-1, keepdims=True)
    return like(
        x,
        (v - mean) / np.sqrt(np.maximum((v * v).mean(-1, keepdims=True) - mean**2, 0) + F32(1e-5)),
    )


@overflow("rms_norm", "float16", "data")
def squares_overflow_float16(x: Array) -> Array:
    squares = np.where(np.isinf(x * x), np.inf, wide(x) ** 2)
    return like(x, x / np.sqrt(squares.mean(-1, keepdims=True) + 1e-5))


@overflow("mean", "float16", "data")
def sum_stored_narrow_before_the_division(x: Array) -> Array:
    total = wide(x).sum(-1)
    return like(x, np.where(np.abs(total) > 65504, total * np.inf, total / x.shape[-1]))


@overflow("rms_norm", "bfloat16", "data")
def eps_outside_the_root(x: Array, eps: float) -> Array:
    return like(x, wide(x) / (np.sqrt((wide(x) ** 2).mean(-1, keepdims=True)) + eps))


@series("sin", "float32", "interval")
def short_argument_reduction(x: Array) -> Array:
    return exactly(lambda v: np.sin(np.where(np.abs(v) < 1e8, v, np.fmod(v, 2 * np.pi))), x)


@series("cos", "float32", "interval")
def pi_of_two_floats(x: Array) -> Array:
    half_pi = (
        float(F32(np.pi / 2)) + float(F16((np.pi / 2 - float(F32(np.pi / 2))) * 2**24)) / 2**24
    )
    return exactly(
        lambda v: np.cos(
            np.where(np.abs(v) < 100, v - np.rint(v / half_pi) * (half_pi - np.pi / 2), v)
        ),
        x,
    )


@series("log1p", "float32", "interval")
def log_of_one_plus_x(x: Array) -> Array:
    return exactly(np.log, 1 + x)


@series("expm1", "bfloat16", "interval")
def exp_minus_one(x: Array) -> Array:
    return like(x, np.copysign(np.exp(wide(x)) - 1, wide(x)))


@series("tanh", "float32", "interval")
def series_used_too_far_out(x: Array) -> Array:
    return exactly(lambda v: np.where(np.abs(v) < 0.125, v * (1 - v * v / 3), np.tanh(v)), x)


@series("exp2", "float32", "interval")
def one_wrong_table_entry(x: Array) -> Array:
    return exactly(lambda v: np.exp2(v) * np.where((v >= 37.25) & (v < 37.28125), 1 + 2**-18, 1), x)


@series("pow", "float32", "interval data")
def power_of_a_negative_base(a: Array, b: Array) -> Array:
    return like(
        a,
        np.where(
            (a < 0) & np.isfinite(a) & np.isfinite(b) & (b != 0),
            np.nan,
            exactly(np.float_power, a, b),
        ),
    )


@series("rsqrt", "float32", "precision")
def one_newton_step_short(x: Array) -> Array:
    exact = exactly(lambda v: 1 / np.sqrt(v), x)
    guess = keep_bits(exact, 9).astype(F64)
    return like(
        x,
        np.where(
            np.isfinite(exact) & (exact > 0), guess * (1.5 - 0.5 * x.astype(F64) * guess**2), exact
        ),
    )


@series("lgamma", "float32", "interval")
def no_reflection_below_minus_34(x: Array) -> Array:
    def one(v: float) -> float:
        if math.isinf(v) or (v <= 0 and v == int(v)):
            return math.inf
        return math.lgamma(-v if v < -34 else v)

    return like(x, np.vectorize(one, [F64])(x.astype(F64)))


@series("gelu", "float32", "precision interval")
def tanh_form_for_the_exact_gelu(x: Array) -> Array:
    return exactly(lambda v: v / (1 + np.exp(-1.5957691216057308 * (v + 0.044715 * v**3))), x)


@series("log10", "float32", "factor")
def constant_with_too_few_digits(x: Array) -> Array:
    return exactly(lambda v: np.log(v) * 0.4343, x)


@precision("sum", "float16", "precision")
def float16_accumulator(x: Array) -> Array:
    lanes = in_tiles(x, 16)
    total = (
        np.cumsum(lanes, -2, F16)[..., -1, :] if x.shape[-1] else np.zeros((*x.shape[:-1], 1), F16)
    )
    return like(x, wide(total).sum(-1))


@precision("sum", "bfloat16", "precision size")
def partial_sums_stored_narrow(x: Array) -> Array:
    return like(x, wide(like(x, in_tiles(wide(x), 4096).sum(-1))).sum(-1))


@precision("matmul", "float32", "precision")
def tf32_by_default(a: Array, b: Array) -> Array:
    return like(a, keep_bits(a, 10) @ keep_bits(b, 10))


@precision("matmul", "float32", "precision")
def float32_from_two_bfloat16(a: Array, b: Array) -> Array:
    return like(a, keep_bits(a, 15) @ keep_bits(b, 15))


@precision("matmul", "float16", "precision size")
def split_k_reduced_in_float16(a: Array, b: Array) -> Array:
    total = wide(a)[..., :0] @ wide(b)[..., :0, :]
    for part in tiles(a.shape[-1], 512):
        total += like(a, wide(a)[..., part] @ wide(b)[..., part, :])
    return like(a, total)


@precision("cumsum", "float16", "precision")
def carry_between_tiles_stored_narrow(x: Array) -> Array:
    y, carry = np.empty_like(x), np.zeros((*x.shape[:-1], 1), F32)
    for part in tiles(x.shape[-1], 128):
        y[..., part] = carry + np.cumsum(wide(x[..., part]), -1)
        carry = wide(y[..., part][..., -1:])
    return y


@precision("softmax", "float32", "precision")
def denominator_in_float16(x: Array) -> Array:
    e = np.exp(x - x.max(-1, keepdims=True))
    return like(x, e / e.sum(-1, keepdims=True).astype(F16))


@precision("layer_norm", "float16", "precision data")
def mean_stored_narrow(x: Array) -> Array:
    d = wide(x) - like(x, wide(x).mean(-1, keepdims=True))
    return like(x, d / np.sqrt((d * d).mean(-1, keepdims=True) + F32(1e-5)))


@precision("var", "float32", "factor ignored_attribute")
def divides_by_one_fewer(x: Array) -> Array:
    return exactly(lambda v: v.var(-1, ddof=int(v.shape[-1] > 1)), x)


def truncated(x: Array, y: Array) -> Array:
    """`y` toward zero in the 16-bit type of `x`."""
    near = like(x, y)
    return np.asarray(
        near.view(np.uint16)
        - (np.abs(wide(near)) > np.abs(y)) * np.isfinite(near).astype(np.uint16)
    ).view(x.dtype)


@rounding("add", "bfloat16", "rounding")
def sum_truncated_to_bfloat16(a: Array, b: Array) -> Array:
    return truncated(a, wide(a) + wide(b))


@rounding("exp", "float16", "rounding")
def result_truncated_to_float16(x: Array) -> Array:
    return truncated(x, np.exp(wide(x)))


@rounding("softmax", "bfloat16", "rounding")
def probabilities_truncated(x: Array) -> Array:
    return truncated(x, stable_softmax(wide(x)))


@rounding("cast", "float32", "rounding")
def ties_away_to_bfloat16(x: Array, to: DType) -> Array:
    if to.name != "bfloat16":
        return x.astype(to)
    away = np.asarray((x.view(np.uint32) + np.uint32(0x8000)) >> 16).astype(np.uint16).view(to)
    return np.where(np.isnan(x), x.astype(to), away)


@rounding("round", "float32", "rounding")
def round_takes_ties_away(x: Array) -> Array:
    return exactly(lambda v: np.copysign(np.floor(np.abs(v) + 0.5), v), x)


@rounding("floor", "float32", "interval")
def floor_through_int32(x: Array) -> Array:
    return like(x, np.where(np.isfinite(x), np.clip(np.floor(x), -(2.0**31), 2.0**31), x))


@rounding("argmax", "float32", "ties")
def later_tile_wins_a_tie(x: Array) -> Array:
    parts = in_tiles(x, 512, -np.inf)
    tops = parts.max(-1)
    tile = np.where(
        np.isnan(tops).any(-1), tops.argmax(-1), tops.shape[-1] - 1 - tops[..., ::-1].argmax(-1)
    )
    return np.asarray(
        tile * 512 + np.take_along_axis(parts.argmax(-1), tile[..., None], -1)[..., 0]
    )


@rounding("argmin", "float16", "ties")
def lowest_lane_wins_a_tie(x: Array) -> Any:
    order = np.argsort(np.arange(x.shape[-1]) % 8, kind="stable")
    return np.where(np.isnan(x).any(-1), x.argmin(-1), order[x[..., order].argmin(-1)])
