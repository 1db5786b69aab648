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


def failing(cli, *flags, kernels=KERNELS):
    backend = f"python:{write('kernels.py', kernels)}"
    plain = ("--exclude-tag", "crossed", "--repeats", 1, "--budget", 0)
    run = cli("check", "--backend", backend, "--dtype", "float32", *plain, *flags)
    return set(re.findall(r"for example (\w+)/.*/(\w+)$", run.out, re.MULTILINE))


def test_the_quick_level_crosses_high_ranks_with_long_axes_and_unit_ones(cli):
    found = failing(cli, "--op", "pad", "--op", "amax", "--op", "amin")
    found.discard(("pad", "outer_axis"))
    assert found == {("pad", "high_rank"), ("amax", "unit_axes"), ("amin", "long_axis")}


def test_the_full_level_has_millions_of_rows(cli):
    flags = ("--op", "argmax", "--level", "full", "--filter", "*many_rows")
    assert failing(cli, *flags) == {("argmax", "many_rows")}


CONJUNCTIONS = """
import numpy as np

def pad(x, before, after):
    y = np.pad(x, list(zip(before, after)))
    padded = [axis for axis in range(x.ndim) if before[axis] or after[axis]]
    return y * 0 if x.ndim > 4 and padded and np.prod(y.shape[padded[-1] + 1 :]) >= 65536 else y

def argmax(x):
    return np.asarray(x.argmax(-1) + (x.shape[-1] == 1 and x.size > 32768))

def amax(x):
    return np.asarray(x.max(-1) + (x.shape[-1] > 100000))

def amin(x):
    short_rows = x.shape[-1] < 32 and x.size > 16384
    return np.asarray((np.fmin if short_rows else np.minimum).reduce(x, -1))

def add(a, b):
    return np.asarray(a if a.ndim == 2 and len(a) > 65535 and b.ndim == 1 else a + b)

def matmul(a, b):
    y = (a.astype("f8") @ b).astype("f4")
    y[65535 if y.ndim == 3 else len(y) :] = 0
    return y
"""


def test_the_quick_level_has_calls_that_are_rare_in_two_ways_at_once(cli):
    assert failing(cli, kernels=CONJUNCTIONS) == {
        ("pad", "outer_axis"),
        ("argmax", "one_column"),
        ("amax", "vocabulary"),
        ("amin", "short_rows_nan"),
        ("add", "rare_broadcast"),
        ("matmul", "many_batches"),
    }
