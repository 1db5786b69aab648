"""A golden, and the inputs that the families share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

Array = npt.NDArray[Any]
FLOATS = ("float32", "float16", "bfloat16")
# h5py stores bfloat16 as two opaque bytes.
BFLOAT16 = np.dtype("V2")


@dataclass
class Golden:
    op: str
    inputs: dict[str, Array]
    # Floats are doubles. Narrowing one here could round twice.
    output: Array
    attributes: str = ""
    # Those after the first, by name.
    more_outputs: dict[str, Array] = field(default_factory=dict)


def narrow(values: npt.ArrayLike, dtype: str) -> Array:
    """An input of that type. Its rounding doesn't matter: outputs come from what is stored."""
    with np.errstate(over="ignore"):
        if dtype != "bfloat16":
            return np.asarray(values).astype(dtype)
        singles = np.asarray(values).astype(np.float32)
    return (singles.view(np.uint32) >> 16).astype(np.uint16).view(BFLOAT16)


def wide(stored: Array) -> Array:
    if stored.dtype == BFLOAT16:
        stored = (stored.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float64)


def tensor(stored: Array) -> torch.Tensor:
    return torch.from_numpy(wide(stored))


def edge_floats(dtype: str) -> Array:
    info = torch.finfo(getattr(torch, dtype))
    least = info.smallest_normal * info.eps
    positive = [0, least, info.smallest_normal, 0.5, 1, 1 + info.eps, 2, 2.5, 3, info.max, np.inf]
    return np.array([*positive, *(-x for x in map(float, positive)), np.nan])


def edge_integers(dtype: str) -> Array:
    info = np.iinfo(np.dtype(dtype))
    values = [0, 1, 2, 7, -1, -2, -7, 2**11 + 1, 2**24 + 1, 2**53 + 1, info.min, info.max]
    return np.array([x for x in values if info.min <= x <= info.max], dtype)


def pairs(values: Array) -> tuple[Array, Array]:
    """Every value with every other."""
    return np.repeat(values, len(values)), np.tile(values, len(values))
