"""Tails and padding, alignment, and sizes past a narrow counter."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..catalogue import (
    F32,
    Array,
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

tail, alignment, size = map(faults_of_kind, ("tails", "alignment", "size"))


@tail("exp", "float32", "last_tile")
def no_remainder_loop(x: Array, out: Array) -> None:
    whole = x.size // 8 * 8
    out.flat[:whole] = exactly(np.exp, x).flat[:whole]


@tail("relu", "float16", "last_tile")
def last_full_tile_dropped(x: Array) -> Array:
    y = np.maximum(x, 0).reshape(-1)
    if y.size % 128 == 0:
        y[-128:] = 0
    return like(x, y.reshape(x.shape))


@tail("add", "float32", "last_tile")
def lone_tail_element_skipped(a: Array, b: Array) -> Array:
    y = np.array(a + b)
    if y.size % 512 == 1 and y.size > 1:
        y.flat[-1] = 0
    return y


@tail("mul", "bfloat16", "last_tile")
def rows_left_over_from_the_cores(a: Array, b: Array, out: Array) -> None:
    rows = slice(len(out) // 8 * 8) if out.ndim > 1 and len(out) > 8 else ...
    out[rows] = like(a, wide(a) * wide(b))[rows]


@tail("tanh", "float32", "last_tile")
def scalar_tail_has_its_own_formula(x: Array) -> Array:
    y, rest = exactly(np.tanh, x).reshape(-1), slice(x.size // 16 * 16, None)
    e = np.exp(2 * x.reshape(-1)[rest].astype(float)).astype(F32)
    y[rest] = np.where(np.isinf(e), np.nan, y[rest])
    return y.reshape(x.shape)


@tail("amax", "bfloat16", "last_tile")
def zero_padding_wins_a_max(x: Array) -> Array:
    return like(x, padded(wide(x), 128).max(-1))


@tail("amin", "int32", "last_tile")
def zero_padding_wins_a_min_after_the_first_tile(x: Array) -> Array:
    return like(x, (padded(x, 2048) if x.shape[-1] > 2048 else x).min(-1))


@tail("softmax", "float16", "last_tile")
def padding_enters_the_denominator(x: Array) -> Array:
    return like(x, stable_softmax(padded(wide(x), 32))[..., : x.shape[-1]])


@tail("mean", "float32", "last_tile")
def divides_by_the_padded_length(x: Array) -> Array:
    return like(x, padded(x, 8).mean(-1))


@tail("var", "float32", "last_tile")
def padding_deviates_from_the_mean(x: Array) -> Array:
    d = padded(x, 16) - x.mean(-1, keepdims=True)
    return like(x, (d * d).sum(-1) / x.shape[-1])


@tail("sum", "float16", "last_tile")
def stale_lanes_of_the_previous_tile(x: Array) -> Array:
    buffer, total = np.zeros((*x.shape[:-1], 512), F32), np.zeros(x.shape[:-1], F32)
    for part in tiles(x.shape[-1], 512):
        buffer[..., : x[..., part].shape[-1]] = x[..., part]
        total += buffer.sum(-1)
    return like(x, total)


@tail("matmul", "float16", "last_tile")
def ragged_last_k_tile_among_several(a: Array, b: Array) -> Array:
    k = a.shape[-1] if a.shape[-1] < 256 else a.shape[-1] // 256 * 256
    return like(a, wide(a)[..., :k] @ wide(b)[..., :k, :])


@tail("matmul", "float32", "last_tile")
def ragged_corner_tile_unwritten(a: Array, b: Array, out: Array) -> None:
    m, n = (extent // 16 * 16 for extent in out.shape[-2:])
    y = a @ b
    out[..., :m, :], out[..., :n] = y[..., :m, :], y[..., :n]


@tail("cumsum", "float32", "last_tile")
def tail_misses_the_carry(x: Array) -> Array:
    y, whole = np.cumsum(x, -1), x.shape[-1] // 64 * 64
    y[..., whole:] = np.cumsum(x[..., whole:], -1)
    return y


@tail("argmax", "float32", "last_tile")
def padding_is_the_argmax(x: Array) -> Any:
    return padded(x, 64, -1e30).argmax(-1)


@tail("transpose", "int16", "last_tile")
def edge_blocks_not_transposed(x: Array, perm: tuple[int, ...]) -> Array:
    y = x.transpose(perm).copy()
    if y.ndim == 2 and min(y.shape) > 16:
        y[y.shape[0] // 16 * 16 :] = 0
    return y


@alignment("neg", "float16", "last_tile")
def rows_read_at_a_32_byte_pitch(x: Array) -> Array:
    if x.ndim < 2 or x.size == 0:
        return like(x, -x)
    pitch = -(-x.shape[-1] // 16) * 16
    rows = np.resize(x, (x.size // x.shape[-1], pitch))
    return like(x, -rows[:, : x.shape[-1]].reshape(x.shape))


@alignment("sqrt", "float32", "misaligned")
def base_address_rounded_down(x: Array) -> Array:
    if x.flags.c_contiguous:
        x = memory(x, x.size, -(x.ctypes.data % 16 // 4)).reshape(x.shape)
    return like(x, np.sqrt(x))


@alignment("add", "int8", "misaligned")
def only_the_first_operand_is_peeled(a: Array, b: Array) -> Array:
    skew = (
        (b.ctypes.data - a.ctypes.data) % 4
        if a.shape == b.shape and b.flags.c_contiguous and a.flags.c_contiguous
        else 0
    )
    return like(a, a + np.roll(b, skew))


@alignment("sum", "float32", "misaligned")
def unaligned_head_counted_twice(x: Array) -> Array:
    head = -x.ctypes.data % 32 // 4 if x.flags.c_contiguous else 0
    return like(x, x.sum(-1) + x[..., :head].sum(-1))


@alignment("abs", "float16", "stray_write")
def store_rounded_up_to_32_bytes(x: Array, out: Array) -> None:
    if out.flags.c_contiguous:
        memory(out, -(-x.size // 16) * 16)[:] = 0
    out[...] = np.abs(x)


@size("exp", "float16", "size")
def repeat_count_of_8_bits(x: Array, out: Array) -> None:
    done = min(x.size, 255 * 128)
    out.flat[:done] = exactly(np.exp, x).flat[:done]


@size("argmax", "float16", "size")
def index_of_16_bits(x: Array) -> Array:
    return np.asarray(x.argmax(-1)).astype(np.uint16).astype(np.int64)


@size("argmin", "float32", "size precision")
def index_kept_in_float16(x: Array) -> Array:
    return np.asarray(np.minimum(x.argmin(-1), 65504)).astype(np.float16).astype(np.int64)


@size("gather", "float32", "size")
def signed_16_bit_indices(x: Array, index: Array, axis: int) -> Array:
    x = x[tuple(slice(None) if a == axis % x.ndim else slice(n) for a, n in enumerate(index.shape))]
    return np.take_along_axis(x, index.astype(np.int16).astype(np.int64), axis)


@size("amax", "float32", "size")
def second_stage_reads_64_partials(x: Array) -> Array:
    return like(x, in_tiles(x, 128, -np.inf).max(-1)[..., :64].max(-1))


@size("sum", "bfloat16", "size")
def length_of_16_bits(x: Array) -> Array:
    return like(x, wide(x)[..., :65536].sum(-1))


@size("softmax", "float32", "size")
def grid_of_at_most_65535_rows(x: Array, out: Array) -> None:
    rows = slice(65535) if x.ndim == 2 else ...
    out[rows] = stable_softmax(x)[rows]


@size("concat", "int32", "size attribute crash")
def batches_of_64_inputs_restart(*xs: Array, axis: int) -> Array:
    y, last = np.concatenate(xs, axis), np.concatenate(xs[(len(xs) - 1) // 64 * 64 :], axis)
    y[tuple(slice(n) for n in last.shape)] = last
    return y
