"""Random operators, held to our stream and, under a contract that says so, to a distribution."""

from __future__ import annotations

import math

import numpy as np

from ..catalogue import Array, DType, Shape, faults_of_kind
from ..philox import MASK, blocks_for, box_muller, counters, encrypt, shaped, units, words

fault = faults_of_kind("random")
OWN_STREAM = "own_stream.textproto"


@fault("uniform", "float32", "attribute")
def carry_lost_at_32_bits(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    return shaped(units(encrypt(counters(blocks_for(shape), counter, 0), key), dtype), shape, dtype)


@fault("normal", "float32", "attribute")
def carry_lost_at_64_bits(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    return shaped(box_muller(encrypt(counters(blocks_for(shape), counter, 1), key)), shape, dtype)


@fault("uniform", "float16", "statistics size")
def counter_restarts_in_each_tile(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    return shaped(
        units(encrypt(counters(blocks_for(shape) % 1024, counter), key), dtype), shape, dtype
    )


@fault("uniform", "bfloat16", "attribute")
def half_the_key_ignored(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    return shaped(units(words(shape, key & MASK, counter), dtype), shape, dtype)


@fault("normal", "float16", "attribute data")
def logarithm_without_a_floor(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    return shaped(box_muller(words(shape, key, counter), 0), shape, dtype)


def draw(shape: Shape, key: int, counter: Shape) -> tuple[np.random.Generator, int]:
    return np.random.default_rng([key, *counter]), math.prod(shape)


@fault("uniform", "float16", "statistics", OWN_STREAM)
def cast_rounds_up_to_one(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    generator, count = draw(shape, key, counter)
    return shaped(generator.random(count), shape, dtype)


@fault("uniform", "float32", "statistics", OWN_STREAM)
def seeded_with_half_the_key(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    generator, count = draw(shape, key & MASK, counter)
    return shaped(generator.random(count, np.float32), shape, dtype)


@fault("uniform", "float32", "statistics size", OWN_STREAM)
def every_core_has_the_same_seed(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    generator, count = draw(shape, key, counter)
    return shaped(np.resize(generator.random(32768, np.float32), count), shape, dtype)


@fault("normal", "float32", "statistics", OWN_STREAM)
def sum_of_twelve_uniforms(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    generator, count = draw(shape, key, counter)
    return shaped(generator.random((12, count), np.float32).sum(0) - 6, shape, dtype)


@fault("normal", "bfloat16", "statistics", OWN_STREAM)
def tails_cut_by_a_coarse_uniform(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    generator, count = draw(shape, key, counter)
    radius = np.sqrt(-2 * np.log(generator.integers(1, 1025, count) / 1024))
    return shaped(radius * np.sin(2 * np.pi * generator.random(count)), shape, dtype)


@fault("normal", "float32", "statistics", OWN_STREAM)
def pairs_mirror_each_other(shape: Shape, key: int, counter: Shape, dtype: DType) -> Array:
    generator, count = draw(shape, key, counter)
    return shaped(np.outer(generator.standard_normal(count), [1, -1]).reshape(-1), shape, dtype)
