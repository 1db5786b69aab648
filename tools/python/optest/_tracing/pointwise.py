"""The noise of arithmetic and of approximated functions, element by element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .contract import ROUNDOFF
from .noise import Noise
from .tape import SIXTEEN_BITS, Buffer, Step, View, fits, is_noisy
from .tipping import Bend

# In units of u |result|. A float32 rounding really has 0.43; a kernel may make a few more of them.
ONE_ROUNDING = 0.6
# Rearranging a sum, as in lse - x, loses about u times its terms. That is allowed up to this size.
USUAL_SIZE = 2.0**14


class Rounded(Step):
    """One float32 operation. A 16-bit result is rounded again where it is used."""

    pointwise = True
    promotes = True

    def __init__(self, deviation: float = ONE_ROUNDING):
        super().__init__()
        self._deviation = deviation

    def study(self, args: list[Any], result: Any) -> None:
        self.is_exact = self._on_codes(args) and fits(result, self.dtype)
        # Beside a 16-bit rounding, a relative error of float32's size is nothing.
        self._jitters = not self.is_exact and self.dtype not in SIXTEEN_BITS
        self.makes_noise = self._jitters

    def _on_codes(self, args: list[Any]) -> bool:
        """Whether this is arithmetic on codes, as in `round(x) + zero_point`."""
        views = self.operands
        if any(is_noisy(view) and not view.buffer.discrete for view in views):
            return False
        # A division may be done through the reciprocal, which only a power of two has exactly.
        if self.name in ("div", "reciprocal") and not is_power_of_two(args[self.name == "div"]):
            return False
        return any(view.buffer.discrete for view in views)

    def sample(self, args: list[Any], noise: Noise) -> Any:
        y = self.call(args)
        return noise.jitter(y, self._deviation * self.tape.unit) if self._jitters else y


def is_power_of_two(x: Any) -> bool:
    if isinstance(x, Tensor):
        return not x.is_complex() and bool((torch.frexp(x)[0].abs_() == 0.5).all())
    return isinstance(x, (int, float)) and abs(math.frexp(x)[0]) == 0.5


class Scaled(Rounded):
    """`mul` and `div`, which are exact where the factor is a power of two."""

    def study(self, args: list[Any], result: Any) -> None:
        super().study(args, result)
        self._shifts = not isinstance(args[1], Tensor) and is_power_of_two(args[1])
        if self._shifts:
            self._jitters = self.makes_noise = False

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        super().describe(buffer, exact)
        if self._shifts and buffer.unrounded:
            source = self.operands[0]
            buffer.unrounded = not is_noisy(source) and not fits(exact, buffer.dtype)


class Added(Rounded):
    """`add` and `sub`. A kernel may regroup the terms, so the noise follows their size as well."""

    def study(self, args: list[Any], result: Any) -> None:
        super().study(args, result)
        self.makes_noise = not self.is_exact
        # Where the result is much smaller than one term, the two are alike, so either will do.
        sizes = [x.numel() if isinstance(x, Tensor) else 0 for x in args[:2]]
        self._term = int(sizes[1] <= sizes[0])
        self._regrouped = 0.7
        # PyTorch rounds a Python number to a 16-bit tensor's type before it adds.
        numbers = [i for i, x in enumerate(args) if isinstance(x, float)]
        self._numbers = numbers if self.dtype in SIXTEEN_BITS else []
        # A bias may be the accumulator's first value, and is then in every partial sum.
        for slot in (0, 1):
            view = self.template[slot]
            lineage = view.buffer.lineage if isinstance(view, View) else None
            if lineage is not None and lineage.product is not None and lineage.is_product:
                self._term = 1 - slot
                self._regrouped = max(0.7, 0.3 * math.sqrt(lineage.product.terms))

    def sample(self, args: list[Any], noise: Noise) -> Any:
        if self._numbers and not noise.odd:
            args = args.copy()
            for slot in self._numbers:
                args[slot] = torch.tensor(args[slot], dtype=self.dtype).item()
        y = super().sample(args, noise)
        if self.is_exact:
            return y
        term = args[self._term]
        size: Tensor | float
        if isinstance(term, Tensor):
            size = (term.abs() if term.is_complex() else term).clamp(-USUAL_SIZE, USUAL_SIZE)
        else:
            size = min(abs(term), USUAL_SIZE)
        alpha = abs(self.argument(args, "alpha", 1)) if self._term == 1 else 1
        return noise.spread(y, size, self._regrouped * alpha * self.tape.unit)


class Spaced(Rounded):
    """`arange` and `linspace`: a start plus a multiple of a step."""

    def study(self, args: list[Any], result: Any) -> None:
        self.is_exact = self.name == "arange" and fits(result, self.dtype)
        self._jitters = self.makes_noise = not self.is_exact
        self._size = result.abs().max().item() if result.numel() else 0.0

    def sample(self, args: list[Any], noise: Noise) -> Any:
        y = super().sample(args, noise)
        return y if self.is_exact else noise.spread(y, self._size, ONE_ROUNDING * self.tape.unit)


class Approximated(Rounded):
    """A function that may be off by `ulps` in float32, and by 2 ULP in 16 bits.

    `via_exp`: it may be computed as exp2(x log2 e), which rounds the argument.
    `cancels`: gives from x and y the size of the terms that its usual formula subtracts.
    `bends`: it flattens out, or has a corner.
    """

    def __init__(
        self,
        ulps: float,
        via_exp: bool = False,
        cancels: Callable[[Tensor, Tensor], Tensor] | None = None,
        bends: str = "",  # "smooth" or "corner"
    ):
        super().__init__()
        self._ulps = ulps
        self._via_exp = via_exp
        self._cancels = cancels
        self._bends = bends
        self._bend: Bend | None = None
        self.absolute = 0.0  # a further deviation
        self.ceiling = torch.inf  # that noise does not take the argument past

    def study(self, args: list[Any], result: Any) -> None:
        super().study(args, result)
        self.is_exact &= self.name in ("exp2", "pow")  # as in the scale 2^e of a quantiser
        self.makes_noise = not self.is_exact
        contract, unit = self.tape.contract, self.tape.unit
        own = dict(contract.functions.get(self.name, {}))
        if contract.fast_math and self.name in ("sin", "cos"):
            own = {"absolute": 2.0**-11, "domain_min": -math.pi, "domain_max": math.pi, **own}
        # An error that is spread evenly over a stated limit has a deviation of 0.58 times it. A
        # quarter of the limit keeps that within the RMS check, and the limit within 12 deviations.
        self._relative = max(1, own.get("ulps", 0) / 2, self._ulps / 4) * unit
        if self.dtype in SIXTEEN_BITS and self._ulps > 0:
            self._relative = max(1 / 7, own.get("ulps", 0) / 4) * torch.finfo(self.dtype).eps
        self._argument = 0.7 * unit if self._via_exp else 0
        if contract.fast_math and (self._via_exp or self.name == "exp2"):
            self._argument = 1.5 * ROUNDOFF
        self.absolute = own.get("absolute", 0) / 4
        self._times_input = own.get("times_input", 0) / 4
        self._domain = own.get("domain_min", -math.inf), own.get("domain_max", math.inf)
        source = self.operands[0]
        if self._bends and is_noisy(source) and not source.dtype.is_complex:
            self._bend = Bend(args[0], smooth=self._bends == "smooth")

    def settle(self) -> bool:
        if self._bend is None:
            return False
        return self._bend.settle(lambda x: self.call([x, *self.template[1:]]), self.ceiling)

    def sample(self, args: list[Any], noise: Noise) -> Any:
        if self.is_exact:
            return self.call(args)
        x = args[0]
        if self._argument and not x.is_complex():
            args = [x * noise.field(x, self._argument), *args[1:]]
        y = self.call(args)
        if self._bend is not None:
            self._bend.observe(x)
            self._bend.push(y, noise)
        noise.jitter(y, self._relative)
        if self._cancels is not None and not y.is_complex():
            noise.spread(y, self._cancels(x, y).nan_to_num(0, 0, 0), self.tape.unit)
        if self.absolute:
            noise.spread(y, 1.0, self.absolute)
        if self._times_input and isinstance(x, Tensor):
            noise.spread(y, x.abs().nan_to_num_(0, 0), self._times_input)
        if self._domain != (-math.inf, math.inf) and isinstance(x, Tensor):
            y.masked_fill_((x < self._domain[0]) | (x > self._domain[1]), torch.nan)
        return y
