"""Philox4x32-10 in NumPy, for the faulty and the correct random kernels."""

from __future__ import annotations

import math

import numpy as np

from .catalogue import F32, Array, DType, Shape

MASK = 2**32 - 1
FRACTION_BITS = {"float32": 23, "float16": 10, "bfloat16": 7}


def counters(blocks: Array, counter: Shape, carries: int = 3) -> list[Array]:
    """The four words of each block's counter. A carry passes through that many of their joints."""
    words = []
    carry: Array = blocks.astype(np.uint64)
    for i, word in enumerate(
        (counter[0] & MASK, counter[0] >> 32, counter[1] & MASK, counter[1] >> 32)
    ):
        words.append((carry + word) & MASK)
        carry = (carry + word) >> 32 if i < carries else carry * 0
    return words


def encrypt(c: list[Array], key: int, rounds: int = 10) -> Array:
    for i in range(rounds):
        k0, k1 = (key + i * 0x9E3779B9) & MASK, ((key >> 32) + i * 0xBB67AE85) & MASK
        p0, p1 = c[0] * 0xD2511F53, c[2] * 0xCD9E8D57
        c = [p1 >> 32 ^ c[1] ^ k0, p1 & MASK, p0 >> 32 ^ c[3] ^ k1, p0 & MASK]
    return np.stack(c, 1).reshape(-1)


def blocks_for(shape: Shape) -> Array:
    return np.arange((math.prod(shape) + 3) // 4)


def words(shape: Shape, key: int, counter: Shape) -> Array:
    return encrypt(counters(blocks_for(shape), counter), key)


def shaped(values: Array, shape: Shape, dtype: DType) -> Array:
    return values[: math.prod(shape)].reshape(shape).astype(dtype)


def units(stream: Array, dtype: DType) -> Array:
    size = 1 << FRACTION_BITS[dtype.name]
    return np.asarray(stream % size / size, F32)


def box_muller(stream: Array, floor: float = 1e-7) -> Array:
    u = units(stream, np.dtype(F32))
    radius, angle = np.sqrt(-2 * np.log(np.maximum(u[::2], F32(floor)))), F32(2 * np.pi) * u[1::2]
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], 1).reshape(-1)
