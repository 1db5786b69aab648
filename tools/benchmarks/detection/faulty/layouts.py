"""Strides, broadcasts, axes and indices."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..catalogue import Array, Shape, exactly, faults_of_kind, like, memory, stable_softmax, wide

fault = faults_of_kind("layout")


def as_if_dense(x: Array) -> Array:
    """Kept inside the tensor's own memory, as the fault is the misreading and not a crash."""
    if x.flags.c_contiguous or min(x.strides) <= 0:
        return x
    return memory(x, x.size).reshape(x.shape)


@fault("sigmoid", "float32", "strided")
def input_assumed_dense(x: Array) -> Array:
    return exactly(lambda v: 1 / (1 + np.exp(-v)), as_if_dense(x))


@fault("sub", "float16", "strided")
def second_operand_assumed_dense(a: Array, b: Array) -> Array:
    return like(a, a - as_if_dense(b))


@fault("where", "float32", "strided")
def condition_assumed_dense(condition: Array, a: Array, b: Array) -> Array:
    return np.where(as_if_dense(condition).view(np.uint8), a, b)


@fault("neg", "int32", "strided")
def column_major_counts_as_contiguous(x: Array) -> Array:
    return like(x, -(x.ravel("K").reshape(x.shape) if x.flags.f_contiguous else x))


@fault("abs", "float32", "strided")
def negative_strides_lose_their_sign(x: Array) -> Array:
    return like(
        x, np.abs(np.flip(x, tuple(axis for axis, stride in enumerate(x.strides) if stride < 0)))
    )


@fault("sum", "float32", "strided")
def stride_of_zero_read_as_one_row(x: Array) -> Array:
    y = np.array(x.sum(-1))
    if x.ndim > 1 and x.strides[0] == 0:
        y[1:] = 0
    return y


@fault("matmul", "float32", "strided")
def leading_dimension_ignored(a: Array, b: Array) -> Array:
    return like(a, a @ (as_if_dense(b) if b.strides[-1] == 4 else b))


@fault("layer_norm", "float32", "strided")
def weight_assumed_dense(x: Array, weight: Array | None) -> Array:
    d = x.astype(float) - x.mean(-1, keepdims=True, dtype=float)
    unit = d / np.sqrt((d * d).mean(-1, keepdims=True) + 1e-5)
    return like(x, unit if weight is None else unit * as_if_dense(weight))


@fault("add", "float32", "broadcast")
def broadcast_by_flat_modulo(a: Array, b: Array) -> Array:
    shape = np.broadcast_shapes(a.shape, b.shape)
    return like(a, a + np.resize(b, shape))


@fault("mul", "float16", "broadcast")
def middle_axis_broadcast_as_leading(a: Array, b: Array) -> Array:
    if b.ndim == 3 and b.shape[1] == 1 and a.ndim == 3:
        b = np.resize(b, np.broadcast_shapes(a.shape, b.shape))
    return like(a, a * b)


@fault("sub", "int32", "broadcast")
def scalar_first_operand_swapped(a: Array, b: Array) -> Array:
    return like(a, b - a if a.size == 1 and b.size > 1 else a - b)


@fault("matmul", "float16", "broadcast")
def batch_broadcast_by_modulo(a: Array, b: Array) -> Array:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return like(a, wide(np.resize(a, batch + a.shape[-2:])) @ wide(b))


@fault("matmul", "bfloat16", "attribute ignored_attribute transposed")
def square_operand_not_transposed(a: Array, b: Array, transpose_b: bool) -> Array:
    swap = transpose_b and b.shape[-1] != b.shape[-2]
    return like(a, wide(a) @ wide(b.swapaxes(-1, -2) if swap else b))


@fault("transpose", "float32", "displaced transposed")
def permutation_inverted(x: Array, perm: Shape) -> Array:
    return x.transpose(np.argsort([axis % x.ndim for axis in perm])).reshape(
        x.transpose(perm).shape
    )


@fault("transpose", "float16", "displaced transposed")
def reshaped_in_place_of_transposed(x: Array, perm: Shape) -> Array:
    return x.reshape(x.transpose(perm).shape).copy()


@fault("slice", "float32", "displaced")
def negative_step_starts_one_early(x: Array, starts: Shape, ends: Shape, steps: Shape) -> Array:
    for axis, bounds in enumerate(zip(starts, ends, steps, strict=True)):
        picks = np.arange(x.shape[axis])[slice(*bounds)]
        x = x.take(picks - (bounds[2] < 0), axis)
    return x


@fault("index_select", "float16", "displaced data")
def negative_indices_clamped(x: Array, index: Array, axis: int) -> Any:
    return x.take(np.maximum(index, 0), axis)


@fault("scatter", "float32", "displaced")
def source_indexed_with_the_shape_of_index(
    x: Array, index: Array, source: Array, axis: int
) -> Array:
    y = x.copy()
    where: list[Any] = list(np.indices(index.shape))
    where[axis] = index
    y[tuple(where)] = source.reshape(-1)[: index.size].reshape(index.shape)
    return y


@fault("concat", "float32", "displaced crash")
def offsets_from_the_first_input(*xs: Array, axis: int) -> Array:
    y = np.zeros_like(np.concatenate(xs, axis)).swapaxes(0, axis)
    for i, x in enumerate(xs):
        first = min(i * xs[0].shape[axis], len(y) - x.shape[axis])
        y[first : first + x.shape[axis]] = x.swapaxes(0, axis)
    return y.swapaxes(0, axis)


@fault("pad", "float16", "displaced")
def before_and_after_exchanged(x: Array, before: Shape, after: Shape, value: float) -> Array:
    return np.pad(x, list(zip(after, before, strict=True)), constant_values=value)


@fault("softmax", "float32", "attribute")
def middle_axis_taken_for_the_last(x: Array, axis: int) -> Array:
    return stable_softmax(x, 0 if axis % x.ndim == 0 else -1)


@fault("sum", "int32", "attribute")
def axes_assumed_adjacent(x: Array, axis: Any) -> Array:
    y = x.sum(axis)
    if isinstance(axis, tuple):
        y = x.reshape(np.size(y), -1).sum(-1).reshape(np.shape(y))
    return like(x, y)
