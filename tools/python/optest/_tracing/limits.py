"""Gathers the noisy copies of an output into the arrays that the C++ judge reads.

framework/traced/traced_output.h says what each array means.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .calls import Value
from .tape import SIXTEEN_BITS, Buffer, Tape

# These are the judge's. They are needed here only to see whether the plain run would pass.
_DEVIATIONS = 12
_RMS = 3
_LEAST_DISTINCT = 256


@dataclass
class Output:
    kind: str  # as in Value
    position: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    plain: Tensor  # what the reference gave when it was run plainly
    arrays: dict[str, Tensor]

    @property
    def label(self) -> str:
        return {"result": "output", "gradient": "the gradient of argument"}.get(
            self.kind, self.kind
        ) + f" {self.position}"


class Samples:
    """The copies of one output."""

    def __init__(self, plain: Value, exact: Tensor, buffer: Buffer, tape: Tape):
        self._plain = plain
        self._buffer = buffer
        self._tape = tape
        self._dtype = plain.tensor.dtype
        self.exact = exact.contiguous()
        self.count = 0
        self._gave_up = False
        self.widening = 1.0  # how far past its limit the plain run was

    def add(self, x: Tensor) -> None:
        raise NotImplementedError

    def arrays(self, input_size: float, given_nan: bool) -> dict[str, Tensor]:
        raise NotImplementedError

    def give_up(self) -> None:
        """Too few copies ran to the end for anything to be judged."""
        self._gave_up = True

    def output(self, input_size: float, given_nan: bool) -> Output:
        arrays = self.arrays(input_size, given_nan)
        if self._gave_up:
            arrays["unjudged"], self.widening = torch.ones_like(self.exact, dtype=torch.bool), 1
        if "unjudged" in arrays:
            unjudged = arrays.pop("unjudged")
            if unjudged.any():
                arrays["unjudged"] = unjudged.long()
        plain = self._plain
        return Output(
            plain.kind, plain.position, self._dtype, tuple(self.exact.shape), plain.tensor, arrays
        )

    def _undefined(self, given_nan: bool) -> Tensor:
        """Where the exact value is not finite, and is no answer that a kernel must give either."""
        undefined = self.exact.isnan() & (self._tape.made_nan or not given_nan)
        return undefined | (self.exact.isinf() & self._tape.left_double_range)


def samples_of(plain: Value, exact: Tensor, buffer: Buffer, tape: Tape) -> Samples:
    is_code = not plain.tensor.is_floating_point() or plain.tensor.dtype.itemsize == 1
    return (_Codes if is_code else _Floats)(plain, exact, buffer, tape)


def _same(a: Tensor, b: Tensor) -> Tensor:
    return (a == b) | (a.isnan() & b.isnan())


class _Codes(Samples):
    """Integers and float8, which must lie within the range of their copies."""

    def __init__(self, plain: Value, exact: Tensor, buffer: Buffer, tape: Tape):
        super().__init__(plain, exact, buffer, tape)
        self.exact = self._widened(self.exact.to(self._dtype))
        self._low = self._high = self.exact
        self._bits = torch.zeros((), dtype=torch.int64)

    def _widened(self, x: Tensor) -> Tensor:
        return x.double() if self._dtype.is_floating_point else x.long()

    def add(self, x: Tensor) -> None:
        x = self._widened(x)
        self._low, self._high = torch.minimum(self._low, x), torch.maximum(self._high, x)
        if self._buffer.from_bits and not self._dtype.is_floating_point:
            self._bits = self._bits | (x ^ self.exact)
        self.count += 1

    def arrays(self, input_size: float, given_nan: bool) -> dict[str, Tensor]:
        plain = self._widened(self._plain.tensor)
        if ((plain < self._low) | (plain > self._high)).any() and not self._buffer.from_ties:
            self.widening = math.inf
        self.add(plain)
        low, high, arrays = self._low.contiguous(), self._high.contiguous(), {"exact": self.exact}
        varies = ~_same(low, high)
        if self._dtype.is_floating_point:
            lost = ~(low.isfinite() & high.isfinite()) & (varies | self.exact.isfinite())
            arrays["unjudged"] = lost | self._undefined(given_nan)
        elif self._dtype != torch.bool:
            limits = torch.iinfo(self._dtype)
            # A few orders of tied values can't show all that the others would give.
            is_free = (low == limits.min) & (high == limits.max)
            arrays["unjudged"] = varies if self._buffer.from_ties else is_free
        if varies.any():
            arrays.update(low=low, high=high)
            if self._bits.dim() == self.exact.dim() and self._buffer.from_bits:
                arrays["loose_bits"] = self._bits.contiguous()
        return arrays


class _Floats(Samples):
    def __init__(self, plain: Value, exact: Tensor, buffer: Buffer, tape: Tape):
        super().__init__(plain, exact, buffer, tape)
        self._finite = bool(self.exact.sum().isfinite())
        self._squares: Tensor | None = None
        # A few elements of every copy show how much of their noise the elements share.
        self._spacing = (self.exact.numel() // 1024) | 1
        self._kept: list[Tensor] = []

    def add(self, x: Tensor) -> None:
        error = torch.sub(x, self.exact, out=torch.empty_like(self.exact))
        if not self._finite:
            error.masked_fill_(_same(x, self.exact), 0)
        self._kept.append(error.view(-1)[:: self._spacing].clone())
        if self._squares is None:
            self._squares = error.square_()
        else:
            self._squares.addcmul_(error, error)
        self.count += 1

    def arrays(self, input_size: float, given_nan: bool) -> dict[str, Tensor]:
        exact, buffer, tape = self.exact, self._buffer, self._tape
        if self._squares is None:
            deviation = torch.zeros_like(exact)
        else:
            deviation, self._squares = self._squares.div_(self.count).sqrt_(), None
        unjudged = ~deviation.isfinite()
        if not self._finite:
            unjudged |= self._undefined(given_nan)
        size = exact.abs().nan_to_num_(0, 0)
        if tape.overflowed:
            unjudged |= deviation * 2 > size  # as x * rsqrt(inf) is, though it is finite
        if self._dtype in SIXTEEN_BITS and (buffer.unrounded or buffer.noisy):
            deviation.hypot_(size * (1.5 * tape.unit))  # its last steps were given no noise
        if buffer.noisy:
            # Where the exact terms cancel, so may their noise, and a kernel's need not.
            cancelled = size < deviation * 1e-4
            deviation[cancelled] = deviation[cancelled].clamp_min_(input_size * tape.unit / 3)

        ulp = _ulp(size, self._dtype)
        error = self._plain.tensor.double().contiguous().sub(exact).abs_()
        if not error.sum().isfinite():
            rounded = exact.to(self._dtype)
            unjudged |= ~error.isfinite() & ~_same(self._plain.tensor, rounded)
            error.nan_to_num_(0, 0)
        deviation.masked_fill_(unjudged, 0)
        self._admit_plain_run(error.masked_fill_(unjudged, 0), deviation, ulp, unjudged)

        arrays = {"exact": exact, "unjudged": unjudged}
        if buffer.noisy or buffer.unrounded or buffer.computed or error.any():
            arrays["deviation"] = deviation
        if self.count > 1 and exact.numel() >= _LEAST_DISTINCT:
            arrays["coherence"] = self._coherence(deviation, ulp)
        return arrays

    def _coherence(self, deviation: Tensor, ulp: Tensor) -> Tensor:
        """If the elements' errors are independent, their mean square is the same in every copy."""
        deviation, ulp = (x.view(-1)[:: self._spacing] for x in (deviation, ulp))
        noisy = deviation > 0
        shares = torch.stack(self._kept)[:, noisy] / deviation.hypot(ulp / math.sqrt(12))[noisy]
        spread = shares.square_().mean(1).std() / math.sqrt(2)
        return spread.nan_to_num(0).clamp(0, 1).reshape(1)

    def _admit_plain_run(
        self, error: Tensor, deviation: Tensor, ulp: Tensor, unjudged: Tensor
    ) -> None:
        """Widens `deviation` if the reference's own error comes near its limit."""
        excess = error.sub(ulp, alpha=0.5).clamp_min_(0)
        if self._tape.contract.flushes(self._dtype):
            excess.masked_fill_(error < torch.finfo(self._dtype).tiny, 0)
        if not (excess > 0.7 * deviation).any():
            return
        if self._tape.overflowed:
            lost = excess > _DEVIATIONS * deviation
            unjudged |= lost
            for each in (error, excess, deviation):
                each.masked_fill_(lost, 0)
        shares = (excess / deviation).nan_to_num_(0, 0)
        worst = shares.max().item()
        distinct = _distinct(self.exact, deviation)
        rms = 0.0
        if len(distinct) >= _LEAST_DISTINCT / 2:
            at = [x.view(-1)[distinct] for x in (error, deviation, ulp)]
            rms = _root_mean_square(at[0] / at[1].hypot(at[2] / math.sqrt(12)))
        unexplained = (deviation == 0) & (excess > 0)
        if worst > 0.75 * _DEVIATIONS or rms > 0.8 * _RMS:
            factor = max(1, worst / 6, _root_mean_square(shares.view(-1)[distinct]))
            # No element gets more than the worst error that the plain run made would need.
            torch.maximum(deviation, (deviation * factor).clamp_max_(excess.max()), out=deviation)
        deviation[unexplained] = excess[unexplained]
        self.widening = math.inf if unexplained.any() else worst / _DEVIATIONS


def _root_mean_square(x: Tensor) -> float:
    return float(x.square().mean().sqrt().nan_to_num(0))


def _distinct(exact: Tensor, deviation: Tensor) -> Tensor:
    """The position of one noisy element for each exact value, among about 2^13 elements."""
    spacing = (exact.numel() >> 13) | 1
    positions = deviation.view(-1)[::spacing].nonzero()[:, 0] * spacing
    firsts = np.unique(exact.view(-1)[positions].numpy(), return_index=True)[1]
    return positions[torch.from_numpy(firsts)]


def _ulp(size: Tensor, dtype: torch.dtype) -> Tensor:
    """Overwrites `size`."""
    limits = torch.finfo(dtype)
    size.clamp_(limits.tiny, limits.max).view(torch.int64).bitwise_and_(0x7FF << 52)
    return size.mul_(limits.eps)
