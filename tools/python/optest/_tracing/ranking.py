"""Steps that give the positions of the greatest or least values, where ties may go either way."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .moves import Selected
from .noise import Noise
from .tape import Buffer, is_inexact
from .tipping import Margin, can_tip

# Two keys are pushed toward each other, so each goes less far than a single operand would.
_REACH = 7


class Picked(Selected):
    """Gives values and their indices, as a max pool does. Only the indices can tip."""

    def __init__(self) -> None:
        super().__init__()
        self._margin: Margin | None = None
        self.reach: Tensor | None = None  # how far noise can move each key
        self.has_ties = False
        self.stable = False

    def study(self, args: list[Any], result: Any) -> None:
        self.stable = bool(self.argument(args, "stable"))
        if can_tip(self.operands[0]):
            self._margin = Margin(args[0])
        elif not self.stable and args[0].numel() > 1:
            early, late = (self._indices(args, args[0], _ramp(args[0]) * sign) for sign in (1, -1))
            self.has_ties = not torch.equal(early, late)

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        super().describe(buffer, exact)
        if buffer is self.results[1].buffer and (self.has_ties or self._margin is not None):
            buffer.noisy = buffer.from_ties = True

    def settle(self) -> bool:
        if self._margin is not None:
            self.reach, self._margin = self._margin.deviation().mul_(_REACH), None
            if self.operands[0].buffer.underflows:
                self.reach += torch.finfo(self.operands[0].dtype).tiny
        return self.results[1].buffer.needed and (self.has_ties or self.reach is not None)

    def sample(self, args: list[Any], noise: Noise) -> Any:
        values, indices = self.call(args)
        if not self.results[1].buffer.needed:
            return values, indices
        keys, rounding = args[0], self.operands[0].rounding
        if rounding is not None:
            keys = noise.round(keys, rounding)
        if self._margin is not None:
            self._margin.observe(keys)
        if noise.push is not None and (self.has_ties or self.reach is not None):
            indices = self._indices(args, keys, self.direction(keys, noise))
        elif rounding is not None:
            indices = self.call([keys, *args[1:]])[1]
        return values, indices

    def direction(self, keys: Tensor, noise: Noise) -> Tensor:
        """From -1 to 1 for each key. Two of the pushes favour the earlier and the later ones."""
        if noise.push in (0, 1):
            return _ramp(keys) * (1 if noise.push else -1)
        return noise.direction(keys) * (0.9 + 0.05 * noise.independent(keys))

    def _indices(self, args: list[Any], keys: Tensor, direction: Tensor) -> Tensor:
        keys = keys.double().clamp(-1e300, 1e300)
        # Equal keys are told apart by far less than float32 can, so that nothing else is reordered.
        push = torch.zeros_like(keys) if self.stable else keys.abs() * 2.0**-28 + 1e-300
        if self.reach is not None:
            push += self.reach
        if not is_inexact(self.operands[0].dtype):
            push.clamp_max_(0.25)
        indices: Tensor = self.call([keys + push * direction, *args[1:]])[1]
        return indices


def _ramp(like: Tensor) -> Tensor:
    return torch.linspace(-1, 1, like.numel(), dtype=torch.float64).reshape(like.shape)


class Ranked(Picked):
    """`sort`, `topk`, and `max` or `min` along an axis."""

    def study(self, args: list[Any], result: Any) -> None:
        self.dim = self.argument(args, "dim") % max(args[0].dim(), 1)
        self.descending = bool(
            self.name == "max"
            or self.argument(args, "descending")
            or self.argument(args, "largest")
        )
        self.ordered = bool(self.argument(args, "sorted", True))
        super().study(args, result)
        self._chosen = self.with_axis(result[1], args[0]).clone()
        self.has_ties |= not self.ordered

    def with_axis(self, result: Tensor, keys: Tensor) -> Tensor:
        return result if result.dim() == keys.dim() else result.unsqueeze(self.dim)

    def call(self, args: list[Any]) -> Any:
        if "sorted" in self.names:
            args = args.copy()
            args[self.names.index("sorted")] = True
        return super().call(args)

    def describe(self, buffer: Buffer, exact: Tensor) -> None:
        super().describe(buffer, exact)
        buffer.noisy |= not self.ordered

    def sample(self, args: list[Any], noise: Noise) -> Any:
        values, indices = super().sample(args, noise)
        if self.ordered or values.dim() == 0:
            return values, indices
        order = noise.independent(values).argsort(self.dim)
        return values.gather(self.dim, order), indices.gather(self.dim, order)

    def direction(self, keys: Tensor, noise: Noise) -> Tensor:
        """One push swaps the last winner with the first loser, and two swap neighbours."""
        if noise.push not in (2, 3, 4) or keys.dim() == 0:
            return super().direction(keys, noise)
        rank = torch.ones_like(self._chosen).cumsum_(self.dim)
        demoted = torch.ones_like(rank).bool() if noise.push == 2 else rank % 2 == noise.push % 2
        direction = torch.ones_like(keys, dtype=torch.float64)
        direction.scatter_(self.dim, self._chosen, 1 - 2 * demoted.double())
        return direction if self.descending else -direction
