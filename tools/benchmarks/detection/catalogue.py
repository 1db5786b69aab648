"""The kernels of the benchmark, and the helpers that they are written with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]
Function = Callable[..., Any]
F16, F32, F64 = np.float16, np.float32, np.float64


@dataclass(frozen=True)
class Kernel:
    name: str
    op: str
    dtype: str
    function: Function | None = None  # for the Python backend
    backend: str = ""  # for any other
    contract: str = ""  # a preset, or a file under tools/contracts
    kind: str = ""  # of the fault; empty for a correct kernel
    causes: tuple[str, ...] = ()  # those that are a true account of the fault


KERNELS: dict[str, Kernel] = {}


def add(kernel: Kernel) -> None:
    if KERNELS.setdefault(kernel.name, kernel) is not kernel:
        raise ValueError(f"two kernels are named {kernel.name}")


def faults_of_kind(kind: str) -> Callable[..., Callable[[Function], Function]]:
    """Gives the decorator `@fault(op, dtype, causes)`."""

    def fault(
        op: str, dtype: str, causes: str, contract: str = ""
    ) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            add(
                Kernel(
                    function.__name__,
                    op,
                    dtype,
                    function,
                    "",
                    contract,
                    kind,
                    tuple(causes.split()),
                )
            )
            return function

        return register

    return fault


def wide(x: Array) -> Array:
    return np.asarray(x, F32)


def like(x: Array, y: Any) -> Array:
    """`y` in the type of `x`."""
    return np.asarray(y).astype(x.dtype)


def exactly(f: Function, *xs: Array) -> Array:
    """`f` in double, rounded to the type of the inputs."""
    return like(xs[0], f(*(x.astype(F64) for x in xs)))


def tiles(length: int, tile: int) -> Iterator[slice]:
    return (slice(first, first + tile) for first in range(0, length, tile))


def padded(x: Array, tile: int, value: float = 0) -> Array:
    """With the last axis filled up to whole tiles."""
    fill = np.full((*x.shape[:-1], -x.shape[-1] % tile), value, x.dtype)
    return np.concatenate([x, fill], -1)


def in_tiles(x: Array, tile: int, value: float = 0) -> Array:
    """With the last axis split into [tiles, tile]."""
    whole = padded(x, tile, value)
    return whole.reshape(*x.shape[:-1], whole.shape[-1] // tile, tile)


def memory(x: Array, count: int, first: int = 0) -> Array:
    """What a pointer to the first element reaches, whatever the strides and the size."""
    if x.size == 0:
        return np.zeros(count, x.dtype)
    start = np.lib.stride_tricks.as_strided(x, (2,), (first * x.itemsize,))[1:]
    return np.lib.stride_tricks.as_strided(start, (count,), (x.itemsize,))


def keep_bits(x: Array, bits: int) -> Array:
    """float32, cut to that many bits of fraction."""
    return np.asarray(
        wide(x).view(np.uint32) & np.uint32(0xFFFFFFFF << (23 - bits) & 0xFFFFFFFF)
    ).view(F32)


def flushed(x: Array, least_normal: float) -> Array:
    return like(x, np.where(np.abs(wide(x)) < least_normal, np.copysign(0, wide(x)), wide(x)))


def stable_softmax(x: Array, axis: int = -1) -> Array:
    e = np.exp(x - x.max(axis, keepdims=True))
    return like(x, e / e.sum(axis, keepdims=True))
