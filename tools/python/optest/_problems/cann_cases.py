"""The cases of a CANN-Bench task: their tensors, and smaller cases of the same form."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from .files import field, invalid, torch_dtype

_NUMBER = re.compile(r"[-+]?(inf|nan|\d+(\.\d*)?e[-+]?\d+)", re.I)
_INDEX_NAME = re.compile(r"ind(ex|ices)|idx|_ids|target|_row", re.I)


@dataclass(frozen=True)
class Operand:
    shape: tuple[int, ...]
    dtype: torch.dtype
    low: float
    high: float

    def drawn(self) -> torch.Tensor:
        low, high = self.low, self.high
        if not self.dtype.is_floating_point:
            limits = (
                (0, 1)
                if self.dtype is torch.bool
                else (torch.iinfo(self.dtype).min, min(torch.iinfo(self.dtype).max, 2**63 - 2))
            )
            low, high = (int(min(max(end, limits[0]), limits[1])) for end in (low, high))
            return torch.randint(low, high + 1, self.shape).to(self.dtype)
        if math.isfinite(low) and math.isfinite(high):
            greatest = torch.finfo(self.dtype).max
            low, high = max(low, -greatest), min(high, greatest)
            share = torch.rand(self.shape).double()
            return (low * (1 - share) + high * share).to(self.dtype)
        # As CANN-Bench reads such a range: ordinary values, with special ones among them.
        values = torch.rand(self.shape) * 2 - 1
        flat, count = values.view(-1), max(values.numel() // 20, 1)
        if math.isnan(low) or math.isnan(high):
            flat[count::2] = math.nan
        else:
            flat[:count], flat[-count:] = -math.inf, math.inf
        return values.to(self.dtype)


@dataclass(frozen=True)
class Case:
    number: int
    inputs: dict[str, Any]  # each an Operand, a list of them, or None
    attributes: dict[str, Any]

    def operands(self) -> list[Operand]:
        return list(_leaves(list(self.inputs.values())))

    def elements(self) -> int:
        return sum(math.prod(operand.shape) for operand in self.operands())

    def tensors(self) -> dict[str, Any]:
        return {name: _mapped(Operand.drawn, value) for name, value in self.inputs.items()}


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list):
        return [_mapped(function, item) for item in value]
    return None if value is None else function(value)


def _number(value: Any) -> Any:
    """YAML leaves inf, nan and 1e-5 as text."""
    return float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value


def _item(values: Any, position: int) -> Any:
    """A list's last item serves for those that are missing."""
    return values[min(position, len(values) - 1)] if isinstance(values, list) and values else values


def _range_item(ranges: Any, position: int) -> Any:
    """One range serves every tensor."""
    is_nested = isinstance(ranges, list) and any(isinstance(each, list) for each in ranges)
    return _item(ranges, position) if is_nested else ranges


def _operands(shape: Any, dtype: Any, ends: Any, place: str) -> Any:
    if shape is None or (isinstance(shape, list) and None in shape):
        return None
    if isinstance(shape, list) and shape and all(isinstance(each, list) for each in shape):
        return [
            _operands(each, _item(dtype, i), _range_item(ends, i), place)
            for i, each in enumerate(shape)
        ]
    if not isinstance(shape, list) or not all(type(n) is int and n >= 0 for n in shape):
        raise invalid(place, f"{shape!r:.60} is no shape")
    found = torch_dtype(_item(dtype, 0))
    if found is None:
        raise invalid(place, f"PyTorch has no type {_item(dtype, 0)!r:.60}")
    if ends is None:
        ends = [0, 1 if found.is_floating_point else 100]
    low, high = (_number(_item(ends, i)) for i in (0, 1))
    if not all(isinstance(end, (int, float)) for end in (low, high)) or low > high:
        raise invalid(place, f"{ends!r:.60} is no value_range")
    return Operand(tuple(shape), found, low, high)


def parse_case(row: Any, position: int, names: list[str], file: object) -> Case:
    number = field(row, "case_id", int, f"{file}: case {position}", position)
    place = f"{file}: case {number}"
    shapes = field(row, "input_shape", list, place)
    if shapes and isinstance(shapes[0], int):
        shapes = [shapes]
    if len(shapes) > len(names):
        raise invalid(place, f"it has {len(shapes)} shapes, and proto.yaml {len(names)} inputs")
    inputs = {
        name: _operands(
            shape, _item(row.get("dtype"), i), _range_item(row.get("value_range"), i), place
        )
        for i, (name, shape) in enumerate(zip(names, shapes))
    }
    attributes = field(row, "attrs", dict, place, {})
    case = Case(number, inputs, {key: _mapped(_number, x) for key, x in attributes.items()})
    if not case.operands():
        raise invalid(place, "it has no tensor")
    return case


def smaller(case: Case, budget: int) -> list[Case]:
    """Cases of the same form, to be tried in order: the golden function rejects some.

    Every large number is replaced alike, be it an extent, an attribute or the end of an index's
    range. So equal numbers stay equal. One replacement also keeps their order, one their sums and
    products, and one their ratios. If none is accepted, some of the numbers keep their values.
    """
    if case.elements() <= budget:
        return [case]
    numbers = sorted(_numbers(case))
    relations = _relations(numbers)
    found: dict[str, tuple[tuple[int, ...], Case]] = {}
    for kept_count in range(3):
        for kept in itertools.combinations(numbers, kept_count):
            for table in _tables([n for n in numbers if n not in kept], relations):
                candidate = _renumbered(case, table)
                count = candidate.elements()
                # Within the budget, the least changed comes first; past it, the smallest.
                order = (0, kept_count, -count) if count <= budget else (1, count)
                found.setdefault(repr(candidate), (order, candidate))
    return [candidate for _, candidate in sorted(found.values(), key=lambda pair: pair[0])]


_FORMULAS: tuple[Callable[[int, int, int], int], ...] = (
    lambda a, b, c: a + b,
    lambda a, b, c: a * (b + c),
    lambda a, b, c: a * b,
)
Relations = dict[int, tuple[Callable[[int, int, int], int], tuple[int, ...]]]


def _relations(numbers: list[int]) -> Relations:
    """For each number that is a sum or a product of smaller ones, the formula and its terms."""
    found: Relations = {}
    for formula in _FORMULAS:
        # A number's larger factors are the more likely to be axes, and not a coincidence.
        for terms in itertools.product(numbers, repeat=3):
            if (n := formula(*terms)) in numbers and (
                n not in found or (found[n][0] is formula and min(terms) > min(found[n][1]))
            ):
                found[n] = formula, terms
    return found


def _composed(table: dict[int, int], numbers: list[int], relations: Relations) -> dict[int, int]:
    table = dict(table)
    for n in numbers:
        if n in relations:
            formula, terms = relations[n]
            table[n] = formula(*(table.get(term, term) for term in terms))
    return table


def _tables(numbers: list[int], relations: Relations) -> Iterator[dict[int, int]]:
    for least in (64, 32, 16, 8, 4, 2):
        step, last, ordered = min(least, 16), least, {}
        for n in numbers:
            if n > least:
                # The same remainder: a ragged extent stays ragged, and an aligned one aligned.
                last = ordered[n] = min(n, last + 1 + (n - last - 1) % step)
        yield ordered
        yield _composed(ordered, numbers, relations)
        for divisor in (4, 16, 64):
            yield {n: n // divisor if n % divisor == 0 else new for n, new in ordered.items()}


def _is_offsets(value: Any, extents: set[int]) -> bool:
    """Whether an attribute lists the ends of the groups that an axis is cut into."""
    is_numbers = isinstance(value, list) and len(value) > 1 and all(type(n) is int for n in value)
    return is_numbers and value == sorted(value) and value[-1] in extents


def _is_index(name: str, operand: Operand) -> bool:
    return operand.dtype in (torch.int32, torch.int64) and bool(_INDEX_NAME.search(name))


def _extents(case: Case) -> set[int]:
    return {n for operand in case.operands() for n in operand.shape}


def _numbers(case: Case) -> set[int]:
    numbers = _extents(case)
    for name, value in case.attributes.items():
        if _may_be_sizes(name) and not ("group" in name and _is_offsets(value, _extents(case))):
            numbers |= {n for n in _leaves(value) if type(n) is int}
    for name, value in case.inputs.items():
        numbers |= {int(each.high) + 1 for each in _leaves(value) if _is_index(name, each)}
    return {n for n in numbers if n > 2}


def _may_be_sizes(attribute: str) -> bool:
    return not re.search(
        r"mask|^dim|axis|perm|mode|step|type|item|layout|stride|pad|dilation|rate|ratio|layers",
        attribute,
        re.I,
    )


def _renumbered(case: Case, table: dict[int, int]) -> Case:
    def new(n: Any) -> Any:
        return table.get(n, n) if type(n) is int else n

    def new_input(name: str, value: Any) -> Any:
        def new_operand(operand: Operand) -> Operand:
            high = new(int(operand.high) + 1) - 1 if _is_index(name, operand) else operand.high
            return Operand(
                tuple(map(new, operand.shape)), operand.dtype, min(operand.low, high), high
            )

        return _mapped(new_operand, value)

    def new_attribute(name: str, value: Any) -> Any:
        if "group" in name and _is_offsets(value, _extents(case)):
            return [end * new(value[-1]) // max(value[-1], 1) for end in value]
        return _mapped(new, value) if _may_be_sizes(name) else value

    return replace(
        case,
        inputs={name: new_input(name, value) for name, value in case.inputs.items()},
        attributes={name: new_attribute(name, value) for name, value in case.attributes.items()},
    )
