"""Two operators of one's own.

run-op-test tools/examples/python/cases.textproto --ops tools/examples/python/operators.py \
    --backend python:tools/examples/python/kernels.py

A kernel may round only as the baseline does, so a 16-bit flash attention fails here. For that,
and for any kernel that has a PyTorch reference, use `check --reference`, as in
../reference/attention.py.
"""

import math
from typing import Any

import numpy as np
import numpy.typing as npt
import optest

Array = npt.NDArray[Any]


def attend(q: Array, k: Array, v: Array, causal: bool) -> Array:
    scores = q @ np.swapaxes(k, -1, -2) / math.sqrt(q.shape[-1])
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=np.bool_), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    result: Array = weights / weights.sum(-1, keepdims=True) @ v
    return result


def attention_in_float32(q: Array, k: Array, v: Array, causal: bool) -> Array:
    single = np.float32
    return attend(q.astype(single), k.astype(single), v.astype(single), causal).astype(q.dtype)


@optest.operator(baseline=attention_in_float32)
def attention(q: Array, k: Array, v: Array, causal: bool = False) -> Array:
    return attend(q, k, v, causal)


def bias_gelu_in_float32(x: Array, bias: Array) -> Array:
    z = x.astype(np.float32) + bias.astype(np.float32)
    result: Array = z / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3)))
    return result.astype(x.dtype)


@optest.operator(baseline=bias_gelu_in_float32)
def bias_gelu(x: Array, bias: Array) -> Array:
    z = x + bias
    result: Array = z / (1 + np.exp(-math.sqrt(8 / math.pi) * (z + 0.044715 * z**3)))
    return result
