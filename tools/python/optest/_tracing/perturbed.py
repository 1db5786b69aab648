"""Steps whose noise is that of slightly different inputs: solvers, CTC and grid sampling."""

from __future__ import annotations

import math
from typing import Any

from torch import Tensor

from .noise import Noise
from .tape import Step


class Solved(Step):
    """A stable solver or factorisation, which gives the exact answer to a nearby problem."""

    def study(self, args: list[Any], result: Any) -> None:
        self.makes_noise = True
        self._deviation = self.tape.unit * 2 ** math.ceil(math.log2(self.size(args) + 1) / 2)

    def size(self, args: list[Any]) -> int:
        return max(args[0].shape[-2:], default=1)

    def sample(self, args: list[Any], noise: Noise) -> Any:
        def nearby(x: Any) -> Any:
            is_float = isinstance(x, Tensor) and x.is_floating_point()
            return noise.jitter(x.clone(), self._deviation) if is_float else x

        result = self.call([nearby(x) for x in args])
        return nearby(result) if isinstance(result, Tensor) else [nearby(y) for y in result]


class CtcLoss(Solved):
    """A recurrence over time, in logarithms."""

    def size(self, args: list[Any]) -> int:
        return 4 * int(args[self.names.index("log_probs")].shape[0])


class GridSampled(Solved):
    """`grid_sample`. Its coordinates are off by about u of the image's size."""

    def size(self, args: list[Any]) -> int:
        return 16

    def settle(self) -> bool:
        """The nearest pixel jumps, and so does the gradient."""
        return "backward" in self.name or self.argument(self.template, "interpolation_mode") == 1

    def sample(self, args: list[Any], noise: Noise) -> Any:
        args, slot = args.copy(), self.names.index("grid")
        grid, deviation = args[slot], 2 * self.tape.unit
        if noise.push is not None and self.settle():
            grid = grid + noise.direction(grid) * (1 + grid.abs()) * (4 * deviation)
        args[slot] = noise.spread(grid.clone(), 1.0, deviation)
        return super().sample(args, noise)
