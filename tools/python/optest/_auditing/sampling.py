"""Chooses the calls that are judged, so that a long run costs little more than a short one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from .places import Place

# A decoding loop has new shapes at each step. Past this many at one place, they are thinned out.
MOST_SHAPES = 64


def is_power_of(base: int, number: int) -> bool:
    while number % base == 0:
        number //= base
    return number == 1


class Sampler:
    def __init__(self, per_signature: int) -> None:
        self.per_signature = per_signature
        self.numbers: dict[Hashable, int] = {}
        self.calls: Counter[tuple[Place, int]] = Counter()
        self.shapes: Counter[tuple[Place, str]] = Counter()

    def number_of(self, signature: Hashable) -> int:
        return self.numbers.setdefault(signature, len(self.numbers))

    def takes(self, place: Place, op: str, signature: int) -> bool:
        """The first few at each place, and then the 100th, the 1000th and so on, as data drifts."""
        self.calls[place, signature] += 1
        count = self.calls[place, signature]
        if count == 1:
            self.shapes[place, op] += 1
        shapes = self.shapes[place, op]
        if shapes > MOST_SHAPES * self.per_signature:
            return count == 1 and is_power_of(2, shapes)
        return count <= self.per_signature or (count >= 100 and is_power_of(10, count))
