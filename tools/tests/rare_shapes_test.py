"""`check` reaches faults that only a rare shape shows."""

import re

from conftest import write

KERNELS = """
import numpy as np

def pad(x, before, after, value):
    y = np.pad(x, list(zip(before, after)), constant_values=value)
    padded = [axis for axis in range(x.ndim) if before[axis] or after[axis]]
    if x.ndim == 5 and any(np.prod(x.shape[axis + 1 :]) >= 65536 for axis in padded):
        y[...] = value
    return y

def amax(x, axis, keepdims):
    y = np.asarray(x.max(axis, keepdims=keepdims))
    return y.reshape(1) if axis is None and not keepdims and x.shape[:-1] == (1,) else y

def amin(x, axis, keepdims):
    middle = axis in range(1, x.ndim - 1)
    if middle and x.shape[axis] > 4096 and x.ndim > 3 and not x.flags.c_contiguous:
        x = x.take(range(4096), axis)
    return np.asarray(x.min(axis, keepdims=keepdims))

def argmax(x):
    y = np.asarray(x.argmax(-1))
    y.reshape(-1)[65535 * 64 :] = 0
    return y
"""


def failing(cli, *flags):
    backend = f"python:{write('kernels.py', KERNELS)}"
    plain = ("--exclude-tag", "crossed", "--repeats", 1, "--budget", 0)
    run = cli("check", "--backend", backend, "--dtype", "float32", *plain, *flags)
    return set(re.findall(r"for example (\w+)/.*/(\w+)$", run.out, re.MULTILINE))


def test_the_quick_level_crosses_high_ranks_with_long_axes_and_unit_ones(cli):
    found = failing(cli, "--op", "pad", "--op", "amax", "--op", "amin")
    assert found == {("pad", "high_rank"), ("amax", "unit_axes"), ("amin", "long_axis")}


def test_the_full_level_has_millions_of_rows(cli):
    flags = ("--op", "argmax", "--level", "full", "--filter", "*many_rows")
    assert failing(cli, *flags) == {("argmax", "many_rows")}
