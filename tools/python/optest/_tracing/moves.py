"""Steps that make no noise of their own: moves, selections, and reading a value into Python."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .noise import Noise
from .tape import SIXTEEN_BITS, Buffer, Step, fits, is_inexact, wide_type


class Exact(Step):
    """Integer arithmetic, and questions about floats that noise does not tip, such as isnan."""

    def study(self, args: list[Any], result: Any) -> None:
        self.is_exact = True


class Selected(Step):
    """Each result is one of the operands' elements, or a constant, up to its sign."""

    rounds_operands = False

    def __init__(self, pointwise: bool = False):
        super().__init__()
        self.pointwise = pointwise

    def sample(self, args: list[Any], noise: Noise) -> Any:
        if self.tape.contract.max_ignores_nan and noise.odd and self.name in ("amax", "amin"):
            loser = -torch.inf if self.name == "amax" else torch.inf
            args = [args[0].nan_to_num(loser, torch.inf, -torch.inf), *args[1:]]
        return self.compute(args)

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        if not is_inexact(buffer.dtype):
            buffer.discrete = True
            return
        sources = [view.buffer for view in self.float_operands()]
        noisy = [source for source in sources if source.noisy or source.unrounded]
        buffer.computed = bool(sources) and all(source.computed for source in sources)
        buffer.overflows = any(source.overflows for source in sources)
        buffer.underflows = any(source.underflows for source in sources)
        buffer.discrete = all(source.discrete for source in noisy) and (
            not sources or any(source.discrete for source in sources)
        )
        buffer.unrounded = any(source.unrounded for source in sources)
        if buffer.unrounded or buffer.dtype == torch.float64:
            return
        if noisy and not buffer.discrete:
            # A noisy float32 already has the noise of its rounding, and a 16-bit value has not.
            narrowed = any(source.dtype != buffer.dtype for source in noisy)
            buffer.unrounded = buffer.dtype in SIXTEEN_BITS and (narrowed or self._adds_constants())
        elif not sources or self._adds_constants() or sources[0].dtype != buffer.dtype:
            buffer.unrounded = not fits(exact, self.dtype)
            buffer.discrete &= not buffer.unrounded

    def _adds_constants(self) -> bool:
        numbers = [x for x in self.template if isinstance(x, (int, float))]
        return bool(numbers) and not fits(torch.tensor(numbers, dtype=torch.float64), self.dtype)


class Moved(Selected):
    """A selection whose choice does not depend on the values moved."""


class Cast(Moved):
    """To a float of 16 bits or more, or between integers. An operand is rounded to its own type."""

    rounds_operands = True

    def compute(self, args: list[Any]) -> Any:
        return args[0].to(self._wide, copy=True)

    def sample(self, args: list[Any], noise: Noise) -> Any:
        source, result = self.operands[0], self.results[0]
        unchanging = noise.replays and not (source.buffer.written or result.buffer.written)
        return args[0].to(self._wide, copy=source.rounding is None and not unchanging)

    @property
    def _wide(self) -> torch.dtype:
        wide: torch.dtype = self.argument(self.template, "dtype") or self.operands[0].dtype
        return wide_type(wide)

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        super().describe(buffer, exact)
        if self.operands[0].buffer.unrounded and buffer.dtype not in SIXTEEN_BITS:
            buffer.unrounded = False  # that rounding has now been made


class Uninitialised(Moved):
    """`empty`. What the reference leaves unwritten differs between copies, and is not judged."""

    def compute(self, args: list[Any]) -> Any:
        return self.call(args).zero_()

    def study(self, args: list[Any], result: Any) -> None:
        self.makes_noise = True

    def sample(self, args: list[Any], noise: Noise) -> Any:
        result = self.call(args)
        return result.fill_(torch.nan if is_inexact(result.dtype) else extreme(result.dtype, noise))


def extreme(dtype: torch.dtype, noise: Noise) -> int:
    """An undefined integer: the type's least in even copies, and its greatest in odd ones."""
    if dtype == torch.bool:
        return noise.odd
    return torch.iinfo(dtype).max if noise.odd else torch.iinfo(dtype).min


class Literal(Step):
    """`torch.tensor(0.1)`. It has been rounded already, and a kernel may hold it more exactly."""

    pointwise = True
    rounds_operands = False

    def compute(self, args: list[Any]) -> Any:
        return args[0].clone()

    def study(self, args: list[Any], result: Any) -> None:
        # Small integers and short fractions, such as the 1.5 of a code table, are exact.
        short = torch.frexp(result)[0].mul_(16).frac_() == 0
        meant = short | ((result.frac() == 0) & (result.abs() <= 1 / torch.finfo(self.dtype).eps))
        self._scale = result.masked_fill(meant, 0).nan_to_num_(0, 0, 0)
        self.makes_noise = bool(self._scale.any())
        self.is_exact = not self.makes_noise

    def sample(self, args: list[Any], noise: Noise) -> Any:
        return noise.spread(self.compute(args), self._scale, torch.finfo(self.dtype).eps / 4)

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        buffer.discrete = self.is_exact
        buffer.from_floats = False
