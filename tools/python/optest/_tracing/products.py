"""The noise of matrix products and convolutions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .noise import Noise, Rounding
from .sums import FEW_TERMS, Summed, finite, share_repeated
from .tape import SIXTEEN_BITS, View, fits, is_noisy


class Product(Summed):
    """Sums of products of its first two tensors, without a bias."""

    def __init__(self) -> None:
        super().__init__()
        self.terms = 1
        self._clean: Tensor | None = None

    def factor_slots(self) -> tuple[int, int]:
        return 0, 1

    def count_terms(self, args: list[Any]) -> int:
        return int(args[0].shape[-1])

    def as_returned(self, result: Tensor) -> Any:
        return result

    def study(self, args: list[Any], result: Any) -> None:
        self.terms = max(self.count_terms(args), 1)
        for slot in self.factor_slots():
            self._allow_rounding(self.template[slot], args[slot])
        super().study(args, result)
        if not any(is_noisy(view) for view in self.operands) and self.tape.may_keep(result):
            self._clean = result.clone()

    def _allow_rounding(self, view: View, x: Tensor) -> None:
        """A matrix unit takes its factors in the call's 16-bit type, or in TF32."""
        narrow, buffer = self.tape.narrow, view.buffer
        if view.dtype in SIXTEEN_BITS:
            return
        if narrow is not None:
            if (buffer.noisy and not buffer.discrete) or not fits(x, narrow):
                overflows = bool((finite(x).abs_() > torch.finfo(narrow).max).any())
                self.tape.overflowed |= overflows
                flushes = self.tape.contract.flush_float16 or buffer.underflows
                view.rounding = Rounding(narrow, not buffer.computed, overflows, flushes)
        elif self.tape.contract.tf32:
            view.rounding = Rounding(None)

    def allow_scaled_factors(self) -> None:
        """The product is scaled later. A kernel may scale a factor instead, and round it again."""
        if self.tape.narrow is None:
            return
        self._clean = None
        for slot in self.factor_slots():
            view = self.template[slot]
            if view.rounding is None:
                view.rounding = Rounding(self.tape.narrow)

    def deviation(self, args: list[Any], result: Tensor) -> Tensor:
        first, second = self.factor_slots()
        a, b = finite(args[first]), finite(args[second])
        total = finite(result)
        peak, repeats = total.abs(), None
        if self.terms > FEW_TERMS:
            # Sorted or alternating terms have partial sums that far exceed their sum.
            for partial in self.partial_sums(args, a, b):
                torch.maximum(peak, partial.abs(), out=peak)
                torch.maximum(peak, partial.sub_(total).abs_(), out=peak)
            repeats = self.share_of_equal_terms(a, b)
        squares = self.of_factors(args, a.square_(), b.square_()).clamp_min_(0)
        if repeats is not None:
            # Terms that differ by less than the sum's ULP round like equal ones.
            alike = 1 - min(0.5, (2 * self.roundoff * self.terms) ** 2)
            repeats = torch.where(total.square() > squares * (alike * self.terms), 1.0, repeats)
        # Three TF32 products drop terms of 2^-21, which is as much as 400 more roundings make.
        terms = self.terms + (400 if self.tape.contract.tf32x3 else 0)
        deviation = self.of_sum(terms, squares, peak, repeats)
        lineages = [self.template[slot].buffer.lineage for slot in (first, second)]
        if self.tape.narrow and any(lineage and lineage.is_probability for lineage in lineages):
            # Attention over split keys stores its partial outputs in 16 bits. The error of a
            # subnormal one no longer shrinks with it.
            limits, size = torch.finfo(self.tape.narrow), squares.sqrt_().hypot_(peak)
            deviation += size.maximum(size.sign() * (limits.tiny / 2)) * (limits.eps / 7)
        return deviation

    def of_factors(self, args: list[Any], a: Tensor, b: Tensor) -> Tensor:
        first, second = self.factor_slots()
        changed = args.copy()
        changed[first], changed[second] = a, b
        result: Tensor = self.compute(changed)
        return result

    def partial_sums(self, args: list[Any], a: Tensor, b: Tensor) -> Iterator[Tensor]:
        for part in (slice(self.terms // 2), slice(None, None, 2)):
            yield a[..., part] @ b[..., part, :]

    def share_of_equal_terms(self, a: Tensor, b: Tensor) -> Tensor:
        return share_repeated(a, -1) * share_repeated(b, -2)

    def sample(self, args: list[Any], noise: Noise) -> Any:
        if self._clean is None or not noise.replays:
            return super().sample(args, noise)
        y = self._clean.clone()
        return noise.spread(y, self._scale, self.roundoff) if self.makes_noise else y


class Convolved(Product):
    def count_terms(self, args: list[Any]) -> int:
        return _window_terms(args[1], self.argument(args, "groups"), args[6])

    def summed_channels(self, args: list[Any]) -> int:
        """The axis of the second factor, besides those of its window, that the terms lie along."""
        return 0 if self.argument(args, "transposed") else 1

    def partial_sums(self, args: list[Any], a: Tensor, b: Tensor) -> Iterator[Tensor]:
        for axis in (self.summed_channels(args), *range(2, b.dim())):
            if b.shape[axis] > 1:
                half = b.clone()
                half.narrow(axis, 0, b.shape[axis] // 2).zero_()
                yield self.of_factors(args, a, half)

    def share_of_equal_terms(self, a: Tensor, b: Tensor) -> Tensor:
        shares = [max(share_repeated(x, d).mean().item() for d in range(x.dim())) for x in (a, b)]
        return torch.tensor(math.prod(shares), dtype=torch.float64)


def _window_terms(weight: Tensor, groups: int, transposed: bool) -> int:
    channels = weight.shape[0] // groups if transposed else weight.shape[1]
    return channels * math.prod(weight.shape[2:])


class ConvolutionGradient(Convolved):
    """`convolution_backward` for either the input or the weight."""

    @property
    def _of_weight(self) -> bool:
        return bool(self.argument(self.template, "output_mask")[1])

    def factor_slots(self) -> tuple[int, int]:
        return 0, 1 if self._of_weight else 2

    def count_terms(self, args: list[Any]) -> int:
        grad, x, weight = args[:3]
        transposed = self.argument(args, "transposed")
        if self._of_weight:
            positions = x if transposed else grad
            return int(positions.numel() // positions.shape[1])
        return _window_terms(weight, self.argument(args, "groups"), not transposed)

    def summed_channels(self, args: list[Any]) -> int:
        return 0 if self._of_weight else 1 - super().summed_channels(args)

    def compute(self, args: list[Any]) -> Any:
        return self.call(args)[self._of_weight]

    def as_returned(self, result: Tensor) -> Any:
        return (None, result, None) if self._of_weight else (result, None, None)
