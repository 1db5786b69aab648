"""Finds the random draws in the user's `inputs`, and replaces their values.

Whatever `inputs` derives from a draw then stays valid, be it a table of cosines or a permutation.
"""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .meter import MOVES, Meter, name_of, tensors_in

# How a tensor follows from a draw.
DERIVED, SCALED, AS_DRAWN = range(3)
SCALINGS = {"add", "sub", "rsub", "mul", "div", "neg"}

# The calls that led to a draw, and how many draws were made there before.
Site = tuple[tuple[int, ...], int]


@dataclass
class Draw:
    """`a` and `b` are a normal draw's mean and deviation, and any other's range, without `b`."""

    kind: str  # "normal", "uniform", "integer" or "permutation"
    a: float
    b: float
    line: int = 0
    name: str = ""  # that of the argument which it makes
    passed_on: bool = False  # whether that argument is the draw itself


def draw_of(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Draw | None:
    """None for other distributions, and where the parameters are tensors. Those stay as drawn."""
    if torch.Tag.nondeterministic_seeded not in getattr(func, "tags", ()):
        return None
    given = dict(zip((parameter.name for parameter in func._schema.arguments), args)) | kwargs
    name = name_of(func).removesuffix("_like").removesuffix("_")
    draw = None
    if name in ("randn", "normal"):
        draw = Draw("normal", given.get("mean", 0), given.get("std", 1))
    elif name in ("rand", "uniform"):
        draw = Draw("uniform", given.get("from", 0), given.get("to", 1))
    elif name == "randint":
        draw = Draw("integer", given.get("low", 0), given["high"])
    elif name == "random" and given.get("to") is not None:
        draw = Draw("integer", given.get("from", 0), given["to"])
    elif name == "randperm":
        draw = Draw("permutation", 0, given["n"])
    return None if draw is None or any(True for _ in tensors_in([draw.a, draw.b])) else draw


class Draws(Meter):
    """Notes each draw, and the tensors that follow from it. `replace` may overwrite its values."""

    def __init__(
        self, budget: float, replace: Callable[[Site, Draw, torch.Tensor], None] | None
    ) -> None:
        super().__init__(budget)
        self.replace = replace
        self.found: dict[Site, Draw] = {}
        self.counts: dict[tuple[int, ...], int] = {}
        self.origins: weakref.WeakKeyDictionary[Any, dict[Site, int]] = weakref.WeakKeyDictionary()

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if getattr(func, "is_view", False):
            return result
        if draw := draw_of(func, args, kwargs or {}):
            site = self.note(draw)
            earlier = self.origins_of(result) if result.storage_offset() > 0 else {}
            self.origins[result.untyped_storage()] = {**earlier, site: AS_DRAWN}
            if self.replace is not None and result.numel() > 0 and not result.is_complex():
                self.replace(site, draw, result)
        elif not name_of(func).endswith("_like") and not name_of(func).startswith("new_"):
            self.follow(name_of(func), list(tensors_in(args)), result)
        return result

    def note(self, draw: Draw) -> Site:
        calls = []
        frame = inspect.currentframe()
        while frame is not None and frame.f_code is not call_inputs.__code__:
            package = str(frame.f_globals.get("__name__"))
            if not package.startswith(("torch.", "optest._checking")):
                calls.append(frame.f_lasti)
                draw.line = draw.line or frame.f_lineno
            frame = frame.f_back
        count = self.counts.get(tuple(calls), 0)
        self.counts[tuple(calls)] = count + 1
        self.found[tuple(calls), count] = draw
        return tuple(calls), count

    def origins_of(self, tensor: torch.Tensor) -> dict[Site, int]:
        strided = tensor.layout == torch.strided and not tensor.is_nested
        return self.origins.get(tensor.untyped_storage(), {}) if strided else {}

    def follow(self, name: str, operands: list[torch.Tensor], result: Any) -> None:
        most = AS_DRAWN if name in MOVES else SCALED if name.rstrip("_") in SCALINGS else DERIVED
        origins = {
            site: min(closeness, most)
            for operand in operands
            for site, closeness in self.origins_of(operand).items()
        }
        for tensor in tensors_in([result]):
            if origins and tensor.layout == torch.strided and not tensor.is_nested:
                self.origins[tensor.untyped_storage()] = origins

    def name_after(self, tensors: Sequence[torch.Tensor], names: Sequence[str]) -> None:
        """Names each draw after the argument that it has most to itself, or else after its line."""
        origins = [self.origins_of(tensor) for tensor in tensors]
        taken: dict[str, list[tuple[int, ...]]] = {}
        for site, draw in self.found.items():
            fed = [i for i, each in enumerate(origins) if site in each]
            best = min(fed, key=lambda i: len(origins[i]), default=None)
            name = f"line{draw.line}" if best is None else names[best]
            draw.passed_on = bool(fed) and all(origins[i][site] == AS_DRAWN for i in fed)
            # The draws of a loop share a name. Others that make one argument are numbered.
            calls = taken.setdefault(name, [])
            if site[0] not in calls:
                calls.append(site[0])
            draw.name = name if calls[0] == site[0] else f"{name}#{calls.index(site[0]) + 1}"

    def like(self, site: Site) -> Draw | None:
        """The draw that was made there. With other data, a loop may run longer than it did."""
        calls, count = site
        return self.found.get((calls, min(count, self.counts.get(calls, 0) - 1)))


def call_inputs(draws: Draws, inputs: Callable[[], Sequence[Any]]) -> Sequence[Any]:
    with draws:
        return inputs()


def put(draw: Draw, values: torch.Tensor, target: torch.Tensor, in_range: bool) -> None:
    """`values` are in units of the draw's deviation or range, unless it draws integers."""
    if draw.kind == "normal":
        values = values * draw.b + draw.a
    elif draw.kind == "uniform" and in_range:
        low, high = (torch.tensor(end, dtype=target.dtype) for end in (draw.a, draw.b))
        values = (draw.a * (1 - values) + draw.b * values).to(target.dtype)
        values = values.clamp(low, torch.nextafter(high, low))
    target.copy_(values)
