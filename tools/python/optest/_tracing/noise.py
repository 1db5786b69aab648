"""The random errors that one noisy copy of the reference makes."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

# Drawing random numbers would cost far more than the reference, so noise is read from a table.
_PERIOD = 2**17 - 1
_SMALL_STRIDES = (17, 59, 101, 211, 307, 401, 503, 601)

# The first copies only show how noisy the input of each step is. The rest are then pushed to both
# ends of that noise, as a step would tip by chance too rarely to be sampled.
NATURAL_COPIES = 12
PUSHED_COPIES = 6
LEAST_COPIES = 16


@dataclass(frozen=True)
class Rounding:
    """How an operand is rounded as it is read."""

    dtype: torch.dtype | None  # None stands for TF32
    off_grid_only: bool = False  # some elements were only moved, and those that fit stay exact
    overflows: bool = False
    flushes: bool = False


class Noise:
    """`repeats`: the arguments hold many equal values, whose errors would be equal too."""

    def __init__(self, number: int, pushes: bool = False, repeats: bool = False):
        self.number = number
        self.odd = number % 2 == 1
        self.push = number - NATURAL_COPIES if pushes else None
        self.replays = True  # the tape holds, so what was kept from the exact run may be used
        self._by_value = repeats and not self.odd
        self._random = random.Random(number)
        self._grid = 1.0 if number == 0 else self._draw_grid()

    def begin_step(self) -> None:
        # Even copies round a value alike wherever it is used, as the reference does. Odd ones
        # don't, as a kernel may use it rounded in one place and unrounded in another.
        if self.odd:
            self._grid = self._draw_grid()

    def round(self, x: Tensor, how: Rounding) -> Tensor:
        """Rounds on a stretched grid, so that equal values get equal errors, as they really do."""
        scaled = (x * self._grid).float()
        if how.dtype is None:
            scaled.view(torch.int32).bitwise_and_(-1 << 13)  # truncating is TF32 at its worst
            return scaled.double().div_(self._grid)
        rounded = scaled.to(how.dtype).float().double().div_(self._grid)
        limits = torch.finfo(how.dtype)
        if how.off_grid_only:
            rounded = torch.where(x.to(how.dtype) == x, x, rounded)
        if how.overflows:
            rounded = torch.where(x.abs() > limits.max, x * torch.inf, rounded)
        if how.flushes and self.odd:
            rounded.masked_fill_(x.abs() < limits.tiny, 0)
        return rounded

    def field(self, like: Tensor, relative: float = 0) -> Tensor:
        """Noise of deviation 1 for each element, or the factors 1 + relative * noise."""
        if self._by_value and like.dtype == torch.float64:
            scrambled = like.view(torch.int64) ^ self._random.getrandbits(63)
            scrambled.mul_(self._random.getrandbits(63) | 1)
            uniform = scrambled.double().mul_((relative or 1) * math.sqrt(3) * 2.0**-63)
            return uniform.add_(1) if relative else uniform
        return self.independent(like, relative)

    def independent(self, like: Tensor, relative: float = 0) -> Tensor:
        """The same, where even equal values get noise of their own."""
        strides, periods = _layout(like.shape, like.stride())
        table = _table(relative) if periods <= 2 else _table(relative)[:_PERIOD].repeat(periods)
        return table.as_strided(like.shape, strides, self._random.randrange(_PERIOD))

    def jitter(self, y: Tensor, deviation: float) -> Tensor:
        """Adds relative noise, in place."""
        if y.is_complex():
            return self.spread(y, y.abs().nan_to_num_(0, 0), deviation)
        return y.mul_(self.field(y, deviation))

    def spread(self, y: Tensor, scale: Tensor | float, deviation: float) -> Tensor:
        """Adds noise of deviation * |scale|, in place."""
        real = torch.view_as_real(y) if y.is_complex() else y
        if isinstance(scale, Tensor):
            scale = scale.unsqueeze(-1) if y.is_complex() else scale
            real.addcmul_(scale, self.field(real), value=deviation)
        else:
            real.add_(self.field(real), alpha=deviation * scale)
        return y

    def direction(self, like: Tensor) -> Tensor:
        """Which way each element is pushed: all up, all down, then at random in opposite pairs."""
        assert self.push is not None
        pair, sign = self.push // 2, -1.0 if self.push % 2 else 1.0
        if pair == 0:
            return torch.full_like(like, sign, dtype=torch.float64)
        return Noise(1000 + pair).independent(like).sign().mul_(sign)

    def _draw_grid(self) -> float:
        return float(2 ** -self._random.random())


@lru_cache(maxsize=16)
def _table(relative: float) -> Tensor:
    if relative:
        return _table(0) * relative + 1
    # Magnitudes near 1 make a few samples a good estimate of the deviation.
    draws = torch.rand(_PERIOD, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    draws = (draws - 0.5).mul_(2)
    draws += draws.sign() * 0.5
    return (draws / draws.square().mean().sqrt()).repeat(2)


@lru_cache(maxsize=4096)
def _layout(shape: torch.Size, order: tuple[int, ...]) -> tuple[list[int], int]:
    """Strides into the table, and the periods that they span. Rows of a large tensor overlap."""
    strides = [0] * len(shape)
    dense, reach, outer = 1, 0, 0
    for axis in sorted(range(len(shape)), key=order.__getitem__):
        extent = shape[axis]
        if extent <= 1:
            continue
        if dense == 1 or dense * extent <= _PERIOD // 2:
            strides[axis] = dense
        else:
            small = _SMALL_STRIDES[outer % len(_SMALL_STRIDES)]
            strides[axis] = max(1, min(small, _PERIOD // 8 // extent))
            outer += 1
        dense *= extent
        reach += (extent - 1) * strides[axis]
    return strides, 2 + reach // _PERIOD
