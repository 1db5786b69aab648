"""The noise of adding many terms in float32, in any ordinary order. See docs/accuracy.md."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .contract import ROUNDOFF
from .noise import Noise
from .tape import SIXTEEN_BITS, Step

# With fewer terms than this, the order and the structure of the data can't matter.
FEW_TERMS = 32
_LEAST_NORMAL = 2.0**-126


class Summed(Step):
    """Adds noise whose deviation is learnt once, from the exact operands."""

    promotes = True

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def roundoff(self) -> float:
        return self.tape.contract.accumulator_roundoff * self.tape.unit / ROUNDOFF

    def of_sum(self, terms: Any, squares: Tensor, peak: Tensor, repeats: Any = None) -> Tensor:
        """The deviation of a sum, from its terms' squares and its greatest partial sum.

        `repeats` is the share of its terms that are equal. Their errors are too, and so add up
        where others would average out.
        """
        size = torch.addcmul(squares, peak, peak).sqrt_()
        deviation: Tensor = size * (0.3 * self.roundoff * terms**0.5)
        if repeats is not None:
            deviation += peak.abs() * (0.1 * self.roundoff * terms * repeats**0.5)
        if self.tape.contract.truncating:
            deviation += size * (0.25 * self.roundoff * terms)
        # Terms may underflow. A sum of zeros stays exact.
        return deviation.add_(size.sign_() * (terms * _LEAST_NORMAL / 6))

    def study(self, args: list[Any], result: Any) -> None:
        if result.numel() == 0 or any(0 in view.shape for view in self.operands):
            self.is_exact = True
            return
        scale = self.deviation(args, result).div_(self.roundoff).nan_to_num_(0, 0)
        self.is_exact = self._counts_exactly(args, scale)
        self.makes_noise = not self.is_exact
        # Some order of adding terms this large overflows, and NaN leaves what follows unjudged.
        scale.masked_fill_(scale > 2.0**125, torch.nan)
        small = self.tape.may_keep(scale)
        self._scale = scale if small or self.tape.unit < ROUNDOFF else scale.bfloat16()

    def _counts_exactly(self, args: list[Any], scale: Tensor) -> bool:
        """Small integers add up exactly, in any order."""
        if self.name not in ("sum", "cumsum", "mm", "bmm", "convolution"):
            return False
        if self.dtype in SIXTEEN_BITS or self.roundoff > ROUNDOFF:
            return False
        if not all(view.buffer.discrete for view in self.operands) or scale.max() > 0.3 * 2**24:
            return False
        return not any(x.frac().any() for x in args if isinstance(x, Tensor))

    def sample(self, args: list[Any], noise: Noise) -> Any:
        y = self.compute(args)
        return noise.spread(y, self._scale, self.roundoff) if self.makes_noise else y


def finite(x: Tensor) -> Tensor:
    return x.nan_to_num(0, 0, 0)


def share_repeated(x: Tensor, dim: int) -> Tensor:
    """The share of nonzero terms that equal the one two places on, which finds alternation too."""
    length = x.shape[dim]
    if length <= 2:
        return torch.zeros_like(x.narrow(dim, 0, 1))
    head, tail = x.narrow(dim, 0, length - 2), x.narrow(dim, 2, length - 2)
    return ((head == tail) & (head != 0)).sum(dim, keepdim=True).double() / length


def _lost_on_grid(terms: Tensor, partial: Tensor, roundoff: float) -> Tensor:
    """What each term loses when it is added to a partial sum of that size."""
    grid = torch.exp2(partial.abs().clamp_min(_LEAST_NORMAL).log2_().floor_()) * (2 * roundoff)
    units = terms / grid
    return units.sub_(units.round()).mul_(grid)


class Reduced(Summed):
    """`sum` and `mean`."""

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        x = args[0]
        dims = sorted(d % x.dim() for d in self.argument(args, "dim") or () if x.dim())
        if dims:
            x = x.movedim(dims, list(range(x.dim() - len(dims), x.dim())))
        terms = finite(x.reshape(result.numel(), -1))
        count = terms.shape[1]
        total = terms.sum(1, keepdim=True)
        squares = torch.linalg.vector_norm(terms, dim=1, keepdim=True).square_()
        if count <= FEW_TERMS:
            deviation = self.of_sum(count, squares, total)
        else:
            peak = _greatest_partial_sum(terms, total)
            deviation = self.of_sum(count, squares, peak, share_repeated(terms, 1))
            # Terms that are small beside the sum, or nearly equal, all round the same way.
            for partial in (peak, peak / 2):
                lost = _lost_on_grid(terms, partial, self.roundoff).sum(1, keepdim=True)
                deviation = torch.maximum(deviation, lost.abs_() / 2)
        lineage = self.operands[0].buffer.lineage
        if lineage is not None:
            deviation = deviation.hypot(lineage.noise_of_sum(total, count, self.tape))
        return (deviation / count if self.name == "mean" else deviation).reshape(result.shape)


def _greatest_partial_sum(terms: Tensor, total: Tensor) -> Tensor:
    """Forwards, backwards, or in 2, 8 or 64 lanes. On sorted data it far exceeds the sum."""
    partial = terms.cumsum(1)
    low, high = partial.amin(1, keepdim=True), partial.amax(1, keepdim=True)
    peaks = [low, high, total - low, total - high]
    lanes = terms
    for width in (64, 8, 2):
        whole = lanes.shape[1] // width * width
        if whole:
            lanes = lanes[:, :whole].reshape(len(terms), -1, width).sum(1)
            peaks.append(lanes.square().mean(1, keepdim=True).sqrt_())
    return torch.cat(peaks, 1).abs_().amax(1, keepdim=True)


def _counts_along(x: Tensor, dim: int) -> Tensor:
    return torch.ones_like(x).cumsum_(dim)


class Scanned(Summed):
    """`cumsum`: each prefix is a sum."""

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        terms, dim = finite(torch.atleast_1d(args[0])), args[1]
        partial = terms.cumsum(dim)
        deviation = self.of_sum(
            _counts_along(terms, dim),
            terms.square().cumsum_(dim),
            partial.abs().cummax(dim)[0],
            share_repeated(terms, dim),
        )
        lost = _lost_on_grid(terms, partial, self.roundoff).cumsum_(dim).abs_().cummax(dim)[0]
        return torch.maximum(deviation, lost / 2).reshape(result.shape)

    def sample(self, args: list[Any], noise: Noise) -> Any:
        y = super().sample(args, noise)
        if self.makes_noise and y.dim():
            # Neighbouring prefixes share most of their error.
            shared = noise.field(y.narrow(args[1], 0, 1))
            y.addcmul_(self._scale, shared, value=self.roundoff)
        return y


class Multiplied(Summed):
    """`prod` and `cumprod`."""

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        x = args[0]
        if self.name == "cumprod":
            count = _counts_along(x, args[1])
        else:
            count = torch.tensor(x.numel() / result.numel(), dtype=torch.float64)
        deviation = finite(result).abs_() * (self.tape.unit * (0.6 * count.sqrt() + count / 8))
        # Where a partial product can leave float32's range and return, the result depends on order.
        logs = finite(x.abs().log2())
        add = torch.cumsum if self.name == "cumprod" else torch.sum
        dims = [args[1]] if "dim" in self.names else []
        rise = add(logs.clamp_min(0), *dims).reshape(result.shape)
        fall = add(logs.clamp_max(0), *dims).reshape(result.shape)
        if self.name == "cumprod" and x.dim():
            partial = logs.cumsum(args[1])
            rise, fall = partial.cummax(args[1])[0], partial.cummin(args[1])[0]
        unsafe = (rise > 127) | ((fall < -126) & (result.abs() > _LEAST_NORMAL))
        return deviation.masked_fill_(unsafe, 2.0**127)


class Scattered(Summed):
    """Adds `source` into the tensor `self` at indices that may repeat."""

    promotes = False

    def __init__(self, source: str):
        super().__init__()
        self._source = source

    @property
    def roundoff(self) -> float:
        # PyTorch adds in place, so it rounds to 16 bits after every term.
        narrow = self.dtype in SIXTEEN_BITS and self._collides
        return torch.finfo(self.dtype).eps / 2 if narrow else super().roundoff

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        slot = self.names.index(self._source)

        def scattered(start: Tensor, source: Tensor) -> Tensor:
            changed = [start, *args[1:]]
            changed[slot] = source
            if "alpha" in self.names:
                changed[self.names.index("alpha")] = 1
            found: Tensor = self.call(changed)
            return found

        start, source = finite(args[0]), finite(args[slot]) * self.argument(args, "alpha", 1)
        count = scattered(torch.zeros_like(start), torch.ones_like(source))
        most = count.max().item()
        self._collides = most > 1
        peak = finite(result).abs_()
        repeats = None
        if most > FEW_TERMS:
            # The terms of one target are hard to pick out, so this allows for any order of them.
            ups = scattered(start.clamp_min(0), source.clamp_min(0))
            downs = scattered(start.clamp_max(0), source.clamp_max(0))
            repeats = max(share_repeated(source, d).mean().item() for d in range(source.dim()))
            peak = torch.maximum(peak, torch.maximum(ups, -downs) / 4)
        squares = scattered(start.square(), source.square())
        deviation = self.of_sum(count, squares, peak, repeats)
        return deviation * (count > 1) if self.roundoff > 2.0**-12 and self._collides else deviation


class ScatteredProduct(Scattered):
    """`scatter_reduce` with "prod": the factors of one target come in any order."""

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        start, dim, index, source = args[:4]
        count = torch.zeros_like(start).scatter_add_(dim, index, torch.ones_like(source))
        self._collides = count.max().item() > 1
        if not self.argument(args, "include_self", True):
            start = start.scatter(dim, index, 1)
        deviation = finite(result).abs_() * (self.roundoff * (0.6 * count.sqrt() + count / 8))
        # Where a partial product can leave the type's range and return, order decides the result.
        first, logs = finite(start.abs().log2()), finite(source.abs().log2())
        rise = first.clamp_min(0).scatter_add_(dim, index, logs.clamp_min(0)).exp2_()
        fall = first.clamp_max(0).scatter_add_(dim, index, logs.clamp_max(0)).exp2_()
        limits = torch.finfo(self.dtype)
        unsafe = (rise > limits.max) | (fall < limits.tiny)
        return deviation.masked_fill_(unsafe & (count > 1), 2.0**127)


class Averaged(Summed):
    """A linear map with weights of one sign: an average pool, or the gradient of a move."""

    promotes = False

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        x = args[0]
        sizes = self.call([finite(x).abs_(), *args[1:]])
        ratio = max(x.numel() / result.numel(), result.numel() / x.numel())
        window = self.argument(args, "kernel_size")
        count = math.prod(window) ** (2 if len(window) == 1 else 1) if window else 4 * ratio
        repeats = share_repeated(x.flatten(), 0) if count > FEW_TERMS else None
        return self.of_sum(count, sizes.square_() * (2 / count), finite(result), repeats)


class Interpolated(Summed):
    """Its weights come from a float32 coordinate, off by about u times the axis's length."""

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        x = args[0]
        plane = finite(x).abs_().flatten(2).amax(2).reshape(*x.shape[:2], *[1] * (x.dim() - 2))
        length = max(*x.shape[2:], *result.shape[2:])
        gathered = max(1, x.numel() / result.numel()) if "backward" in self.name else 1
        deviation: Tensor = plane * (self.tape.unit * (1 + 0.3 * length) * gathered)
        return deviation.expand_as(result).clone()


class Transformed(Summed):
    """An FFT, whose error is spread evenly over each transform."""

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        dims = list(args[1])
        length = math.prod(max(result.shape[d], args[0].shape[d]) for d in dims)
        sizes = finite(result.abs())
        level = sizes.square().mean(dims, keepdim=True).sqrt_()
        return (level + sizes).mul_(self.tape.unit * math.sqrt(1 + math.log2(length)))
