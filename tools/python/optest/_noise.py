"""A limit for each element of an operator that we know only as two functions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ._protocol import Reply
from ._tensors import Array

Evaluate = Callable[[list[Array]], Array]

ROUNDOFF = 2.0**-24
# One run's error is a lottery, so both functions are run on this many inputs near the case's own.
SAMPLES = 16
NEARBY = 2.0**-7
# With 16 samples, noise like the baseline's exceeds 12 estimated deviations twice in 10^9.
DEVIATIONS = 12
# A jump, as of `rint`, may go the other way where inputs this close would tip it.
TIPPING = 16 * ROUNDOFF


def terms_per_output(reference: Evaluate, inputs: list[Array], values: Array) -> float:
    """About how long the longest sum is, from the number of outputs that one NaN spoils."""
    longest = 1.0
    for i, x in enumerate(inputs):
        if x.size == 0:
            continue
        probe = x.copy()
        probe.flat[0] = np.nan
        spoiled = np.isnan(reference([*inputs[:i], probe, *inputs[i + 1 :]])) & ~np.isnan(values)
        longest = max(
            longest, min(spoiled.sum() * x.size / max(values.size, 1), max(x.shape, default=1))
        )
    return longest


def finite_squares(difference: Array) -> Array:
    return np.where(np.isfinite(difference), difference * difference, 0)


def jumps(reference: Evaluate, inputs: list[Array], values: Array, term_size: Array) -> Array:
    """How far each result moves for a tiny change of the inputs, where no slope explains it."""
    random = np.random.default_rng(1)
    greatest = np.zeros_like(values)
    for _ in range(SAMPLES // 2):
        changes = [random.uniform(-TIPPING, TIPPING, x.shape) for x in inputs]
        for sign in (1, -1):
            moved = reference([x * (1 + sign * change) for x, change in zip(inputs, changes)])
            greatest = np.maximum(greatest, np.sqrt(finite_squares(moved - values)))
    return np.where(greatest > 32 * TIPPING * term_size, greatest, 0)


def derive_slack(
    reference: Evaluate, baseline: Evaluate, inputs: list[Array], values: Array
) -> Array:
    random = np.random.default_rng(0)
    wide = [x.astype(np.float64) for x in inputs]
    errors, responses = np.zeros_like(values), np.zeros_like(values)
    for _ in range(SAMPLES):
        near = [
            (x * random.uniform(1 - NEARBY, 1 + NEARBY, x.shape)).astype(inputs[0].dtype)
            for x in wide
        ]
        exact = reference([x.astype(np.float64) for x in near])
        errors += finite_squares(baseline(near).astype(np.float64) - exact)
        responses += finite_squares(exact - values)

    # A baseline that computes something else would admit any kernel.
    if errors.sum() > 0.01 * SAMPLES * (finite_squares(values).sum() + responses.sum()) + 1e-60:
        raise Reply("invalid", "its baseline differs from it by more than a tenth")
    # The baseline may add in a kinder order than the kernel. How the result responds to its inputs
    # gives the size of its terms, and so the noise of a serial float32 sum of them.
    term_size = np.sqrt(responses / SAMPLES) / (NEARBY / np.sqrt(3))
    serial = 0.3 * np.sqrt(terms_per_output(reference, wide, values)) * term_size
    noise = DEVIATIONS * np.sqrt(errors / SAMPLES) + 8 * ROUNDOFF * (serial + np.abs(values))
    slack: Array = noise + jumps(reference, wide, values, term_size)
    return slack
