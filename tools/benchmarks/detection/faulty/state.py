"""State, and missing synchronisation."""

from __future__ import annotations

import itertools
import random
from typing import Any

import numpy as np

from ..catalogue import Array, Function, exactly, faults_of_kind, like, memory, stable_softmax, wide

state, race = map(faults_of_kind, ("state", "synchronisation"))
CACHE: dict[Any, Any] = {}
CALLS = itertools.count(1)
CHANCE = random.Random()


def in_place(function: Function) -> Function:
    vars(function)["in_place"] = True
    return function


@state("matmul", "float32", "old_output")
def old_output_times_zero(a: Array, b: Array, out: Array) -> None:
    out[...] = a @ b + 0 * out


@state("sum", "int32", "old_output")
def adds_to_the_old_output(x: Array, out: Array) -> None:
    out += like(x, x.sum(-1))


@state("amax", "float32", "old_output")
def max_starts_from_the_old_output(x: Array, out: Array) -> None:
    out[...] = np.where(out > x.max(-1), out, x.max(-1))


@state("matmul", "float16", "old_output last_tile")
def dirty_output_in_a_partial_tile(a: Array, b: Array, out: Array) -> None:
    out[..., : out.shape[-1] // 32 * 32] = 0
    out[...] = like(a, wide(a) @ wide(b) + 0 * wide(out))


@state("pad", "float32", "never_written")
def zero_padding_left_to_the_allocator(
    x: Array, before: tuple[int, ...], after: tuple[int, ...], out: Array
) -> None:
    out[tuple(slice(first, first + n) for first, n in zip(before, x.shape, strict=True))] = x


@state("softmax", "float32", "input_changed")
def input_used_as_scratch(x: Array) -> Array:
    y = stable_softmax(x)
    if x.shape[-1] > 1024:
        x -= x.max(-1, keepdims=True)
    return y


@state("neg", "float32", "stray_write")
def stores_one_past_the_end(x: Array, out: Array) -> None:
    out[...] = -x
    if out.flags.c_contiguous and x.size % 4 == 3:
        memory(out, 1, x.size)[:] = 0


@state("sum", "float32", "call_order")
def plan_cached_without_the_shape(x: Array) -> Array:
    return like(x, x[..., : CACHE.setdefault(x.ndim, x.shape[-1])].sum(-1))


@state("mean", "float16", "call_order")
def scale_cached_by_the_size(x: Array) -> Array:
    return like(x, wide(x).sum(-1) / CACHE.setdefault(x.size, x.shape[-1]))


@state("exp", "float32", "call_order")
def workspace_sized_by_the_first_call(x: Array) -> Array:
    y = exactly(np.exp, x)
    y.flat[CACHE.setdefault("room", x.size) :] = 0
    return y


@state("sum", "float16", "call_order")
def accumulator_never_cleared(x: Array) -> Array:
    CACHE[x.shape] = CACHE.get(x.shape, 0) + wide(x).sum(-1)
    return like(x, CACHE[x.shape])


@state("silu", "float32", "in_place")
@in_place
def reads_the_input_after_writing(x: Array, out: Array) -> None:
    y = exactly(lambda v: v / (1 + np.exp(-v)), x)
    if np.shares_memory(x, out):
        y = exactly(lambda v: (1 / (1 + np.exp(-v))) ** 2, x)
    out[...] = y


@state("add", "float32", "in_place strided")
@in_place
def strided_result_left_in_a_copy(a: Array, b: Array, out: Array) -> None:
    (out if out.flags.c_contiguous else out.copy())[...] = a + b


@state("relu", "float32", "empty")
def empty_tensor_divides_by_zero(x: Array) -> Array:
    blocks = min(x.size, 8)
    return like(x, np.maximum(x, 0 * (x.size // blocks)))


@state("sqrt", "float16", "empty")
def scalar_comes_back_as_a_vector(x: Array) -> Array:
    return like(x, np.sqrt(np.ascontiguousarray(x)))


@state("prod", "float32", "empty")
def empty_product_is_zero(x: Array) -> Array:
    return like(x, x.prod(-1) * (x.shape[-1] > 0))


@race("sum", "float32", "unrepeatable")
def partial_sum_sometimes_not_ready(x: Array) -> Array:
    late = 128 if CHANCE.random() < 0.3 else 0
    return like(x, x[..., late if x.shape[-1] > 128 else 0 :].sum(-1))


@race("exp", "float16", "unrepeatable")
def buffer_reused_one_call_in_ten(x: Array) -> Array:
    y = exactly(np.exp, x).reshape(-1)
    if y.size > 2048 and next(CALLS) % 10 == 0:
        y[1024:1056] = y[:32]
    return y.reshape(x.shape)


@race("matmul", "float16", "unrepeatable")
def one_update_lost(a: Array, b: Array) -> Array:
    y = like(a, wide(a) @ wide(b))
    if y.size and CHANCE.random() < 0.1:
        y.flat[CHANCE.randrange(y.size)] = 0
    return y


@race("add", "float16", "one_core")
def one_core_reads_before_the_copy(a: Array, b: Array) -> Array:
    a, b = np.broadcast_arrays(a, b)
    core = np.arange(a.size).reshape(a.shape) // 256 % 8
    return like(a, a + np.where(core == 5, 0, b))


@race("softmax", "float32", "one_core")
def last_rows_of_one_core_unscaled(x: Array) -> Array:
    y = stable_softmax(x)
    if x.ndim == 2:
        y[len(y) // 4 : len(y) // 2] *= 2
    return y
