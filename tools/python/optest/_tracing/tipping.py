"""Steps whose result jumps, where a little noise in the operand can tip it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .moves import Selected, extreme
from .noise import Noise
from .tape import SIXTEEN_BITS, Buffer, Step, View, fits, is_inexact, is_noisy

# How far an operand is pushed, in deviations. Noise of the same size exceeds that twice in 10^7.
REACH = 10


class Margin:
    """Measures in the natural copies how far noise moves each element of one operand."""

    def __init__(self, exact: Tensor):
        self.exact = exact.float()
        self._errors = torch.zeros_like(self.exact)  # magnitudes, as squares would underflow
        self.samples = 0

    def observe(self, x: Tensor) -> None:
        if x.shape == self.exact.shape:
            self._errors += (x - self.exact).float().abs_().nan_to_num_(0, 0)
            self.samples += 1

    def deviation(self) -> Tensor:
        return (self._errors * (math.sqrt(math.pi / 2) / max(self.samples, 1))).clamp_max_(1e30)


def can_tip(view: View) -> bool:
    return is_inexact(view.dtype) and is_noisy(view) and not view.buffer.discrete


class Tipped(Step):
    """`round`, `floor` and their like. A pushed copy moves the operand to one end of its noise."""

    def __init__(self, slot: int = 0, pointwise: bool = True):
        super().__init__()
        self._slot = slot
        self.pointwise = pointwise
        self._margin: Margin | None = None
        self._push: Tensor | None = None

    def study(self, args: list[Any], result: Any) -> None:
        self.is_exact = True
        view = self.template[self._slot]
        if isinstance(view, View) and can_tip(view):
            self._margin = Margin(args[self._slot])

    def settle(self) -> bool:
        if self._margin is not None:
            self._push, self._margin = self._margin.deviation().mul_(REACH), None
        return self._push is not None

    def sample(self, args: list[Any], noise: Noise) -> Any:
        args = args.copy()
        args[self._slot] = self.pushed(args[self._slot], noise)
        return self.compute(args)

    def pushed(self, x: Tensor, noise: Noise) -> Tensor:
        if self._margin is not None:
            self._margin.observe(x)
        if self._push is None or noise.push is None:
            return x
        return x.addcmul(self._push, noise.direction(x))

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        super().describe(buffer, exact)
        if buffer.dtype in SIXTEEN_BITS and not fits(exact, buffer.dtype):
            buffer.unrounded, buffer.discrete = True, False


class Quantised(Tipped):
    """A cast to an integer or to 8 bits. Where the value does not fit, any result is right."""

    def __init__(self, dtype: torch.dtype):
        super().__init__()
        self._to = dtype

    def compute(self, args: list[Any]) -> Any:
        if self._to.is_floating_point:
            limits = torch.finfo(self._to)
            return args[0].clamp(limits.min, limits.max).to(self._to).double()
        low, high = self._integer_range()
        return args[0].nan_to_num(0).clamp_(low, high).to(self._to)

    def study(self, args: list[Any], result: Any) -> None:
        super().study(args, result)
        self.makes_noise = bool(self._misfits(args[0]).any())

    def sample(self, args: list[Any], noise: Noise) -> Any:
        x = args[0]
        result = self.compute([self.pushed(x, noise)])
        misfits = self._misfits(x) if self.makes_noise else ~x.isfinite()
        undefined = torch.nan if self._to.is_floating_point else extreme(self._to, noise)
        return torch.where(misfits, torch.full((), undefined, dtype=result.dtype), result)

    def _misfits(self, x: Tensor) -> Tensor:
        if self._to.is_floating_point:
            return ~x.to(self._to).double().isfinite() & ~x.isnan()
        low, high = self._integer_range()
        return ~((x > low - 1) & (x < high + 1))

    def _integer_range(self) -> tuple[float, float]:
        limits = torch.iinfo(self._to)
        return float(limits.min), float(limits.max) * (1 - 2.0**-52 if limits.bits == 64 else 1)


class Reinterpreted(Tipped):
    """`view(dtype)` of a whole storage: its values are rounded, and their bits read as `to`."""

    def __init__(self, source: torch.dtype, to: torch.dtype):
        super().__init__(pointwise=False)
        self._source, self._to = source, to

    def compute(self, args: list[Any]) -> Any:
        octets = args[0].to(self._source, copy=True).view(torch.uint8)
        return octets[: len(octets) - len(octets) % self._to.itemsize].view(self._to)

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        buffer.discrete = buffer.from_bits = True


class Compared(Step):
    """A comparison, which may go either way where its operands differ by less than their noise."""

    def __init__(self) -> None:
        super().__init__()
        self._margin: Margin | None = None
        self._near: Tensor | None = None
        self._constant: float | None = None

    def study(self, args: list[Any], result: Any) -> None:
        self.is_exact = True
        if any(can_tip(view) and not view.dtype.is_complex for view in self.operands):
            self._margin = Margin(_gap(args))
        # PyTorch may round a Python number to the tensor's type first, and a kernel may not.
        dtype = self.operands[0].dtype
        if isinstance(args[1], (int, float)) and dtype in (*SIXTEEN_BITS, torch.float32):
            rounded = torch.tensor(args[1], dtype=torch.float64).to(dtype).item()
            if rounded != args[1]:
                self._constant = rounded
                self.makes_noise = not torch.equal(self.call([args[0], rounded]), result)

    def settle(self) -> bool:
        if self._margin is not None:
            near = self._margin.exact.abs() < self._margin.deviation().mul_(REACH)
            self._near, self._margin = (near if near.any() else None), None
        return self._near is not None

    def sample(self, args: list[Any], noise: Noise) -> Any:
        if self._margin is not None:
            self._margin.observe(_gap(args))
        if self._constant is not None and not noise.odd:
            args = [args[0], self._constant]
        result = self.call(args)
        if self._near is None or noise.push is None:
            return result
        return torch.where(self._near, noise.direction(result) > 0, result)


def _gap(args: list[Any]) -> Tensor:
    left, right = (x.double() if isinstance(x, Tensor) else float(x) for x in args[:2])
    return torch.as_tensor(left - right)


class Bend:
    """Carries noise past a bend in a function of one tensor.

    Just left of relu's corner, or far down the tail of exp, the natural copies all give about 0,
    though a kernel's noise may still take it round the bend. Pushed copies go part of the way to
    what the ends of the noise give: far enough for the limit to cover the rest.
    """

    _SHARE = 1 / 3

    def __init__(self, exact: Tensor, smooth: bool):
        self._margin: Margin | None = Margin(exact)
        self._smooth = smooth
        self._ends: tuple[Tensor, Tensor, Tensor] | None = None

    def observe(self, x: Tensor) -> None:
        margin = self._margin
        if margin is None:
            return
        margin.observe(x)
        # Under little noise a smooth function is straight, and watching it is a waste.
        if self._smooth and margin.samples == 2 and not (margin.deviation() > 0.01).any():
            self._margin = None

    def settle(self, function: Callable[[Tensor], Tensor], ceiling: float = torch.inf) -> bool:
        if self._margin is not None:
            x = self._margin.exact.double()
            reach = self._margin.deviation().mul_(8 if self._smooth else 12)
            self._margin = None
            y = function(x)
            up = function(torch.minimum(x + reach, x.clamp_min(ceiling))) - y
            down = function(x - reach) - y
            bent = (up + down).abs_() > 0.5 * (up.abs() + down.abs())
            if bent.any():
                y = y[bent]
                self._ends = bent, y + self._SHARE * up[bent], y + self._SHARE * down[bent]
        return self._ends is not None

    def push(self, y: Tensor, noise: Noise) -> Tensor:
        if self._ends is not None and noise.push is not None:
            bent, up, down = self._ends
            y[bent] = torch.where(noise.direction(up) > 0, up, down)
        return y


class Clamped(Selected):
    """`relu` or `clamp` between numbers."""

    def __init__(self) -> None:
        super().__init__(pointwise=True)
        self._bend: Bend | None = None

    def study(self, args: list[Any], result: Any) -> None:
        source = self.operands[0].buffer
        if source.noisy and not source.discrete:
            self._bend = Bend(args[0], smooth=False)

    def settle(self) -> bool:
        bend = self._bend
        return bend is not None and bend.settle(lambda x: self.call([x, *self.template[1:]]))

    def sample(self, args: list[Any], noise: Noise) -> Any:
        if self._bend is None:
            return self.call(args)
        self._bend.observe(args[0])
        return self._bend.push(self.call(args), noise)


class Extreme(Selected):
    """`maximum` or `minimum` of two tensors, where the loser's noise may make it win."""

    def __init__(self) -> None:
        super().__init__(pointwise=True)
        self._margin: Margin | None = None
        self._push: Tensor | None = None

    def study(self, args: list[Any], result: Any) -> None:
        if any(view.buffer.noisy and not view.buffer.discrete for view in self.operands):
            self._margin = Margin(_gap(args))

    def settle(self) -> bool:
        if self._margin is not None:
            deviation = self._margin.deviation()
            near = self._margin.exact.abs() < REACH * deviation
            self._push, self._margin = (deviation.mul_(2 * near) if near.any() else None), None
        return self._push is not None

    def sample(self, args: list[Any], noise: Noise) -> Any:
        if self._margin is not None:
            self._margin.observe(_gap(args))
        larger = self.name in ("maximum", "fmax")
        ignores_nan = self.tape.contract.max_ignores_nan and noise.odd
        result = (torch.fmax if larger else torch.fmin)(*args) if ignores_nan else self.call(args)
        if self._push is not None and noise.push is not None:
            result += self._push * (noise.direction(result) > 0) * (1 if larger else -1)
        return result
