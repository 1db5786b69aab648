"""matmul as matrix units compute it. $UNIT is truncating, 3xtf32 or tf32."""

import os

import numpy as np

UNIT = os.environ["UNIT"]
np.seterr(all="ignore")


def chopped(values, scale_of, bits):
    """Truncated to that many bits below the leading one of `scale_of`."""
    step = np.ldexp(1.0, np.maximum(np.frexp(scale_of)[1] - 1, -126) - bits)
    return np.where(np.isfinite(scale_of), np.trunc(values / step) * step, values)


def truncating(a, b):
    """Four products and the sum so far are aligned to the greatest, truncated, and added."""
    a, b = a.astype(float), b.astype(float)
    total = a[..., :0] @ b[..., :0, :]
    for k in range(0, a.shape[-1], 4):
        terms = a[..., :, k : k + 4, None] * b[..., None, k : k + 4, :]
        terms = np.concatenate([terms, total[..., None, :]], -2)
        total = chopped(terms, np.abs(terms).max(-2, keepdims=True), 23).sum(-2)
        total = chopped(total, total, 23)
    return total


def tf32(x):
    return chopped(x.astype(float), x, 10).astype(np.float32)


def matmul(a, b):
    if UNIT == "truncating":
        return truncating(a, b).astype(a.dtype)
    a_high, b_high = tf32(a), tf32(b)
    if UNIT == "tf32":
        return a_high @ b_high
    return (tf32(a - a_high) @ b_high + a_high @ tf32(b - b_high)) + a_high @ b_high
