"""A problem whose calls follow from one tuple of example arguments.

Equal extents are one size. Each tensor is drawn again within its own range, unless it shows a
structure that a kernel may rely on; then it stays as it is, and its extents with it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from ._problem import Problem, Rejected, Size, Sizes, built, parameter_names

CPU = torch.device("cpu")
# A smaller integer that equals an extent is more likely an axis or a count.
LEAST_PLAIN_EXTENT = 8
VALUES = "values"  # the size that tells the example itself from the calls that are drawn like it


class Example:
    """One tensor, and how to draw another like it."""

    def __init__(self, tensor: torch.Tensor, extents: set[int]) -> None:
        self.tensor = tensor.detach().cpu()
        self.requires_grad = tensor.requires_grad
        self.is_kept = has_structure(self.tensor)
        self.bound: int | None = None  # the extent that it seems to index
        if self.is_kept:
            if tensor.dtype in (torch.int32, torch.int64) and tensor.numel() > 0:
                self.bound = min((n for n in extents if n >= self.tensor.max()), default=None)
            return
        values = self.tensor.double() if tensor.is_floating_point() else self.tensor.long()
        self.low, self.high = values.min().item(), values.max().item()
        self.mean = values.double().mean().item()
        self.is_distinct = 2 < values.numel() == values.unique().numel()
        # Such as the -100 of a target that is to be ignored.
        self.marker = self.low if values[values < 0].unique().numel() == 1 else None
        if tensor.dtype in (torch.int32, torch.int64) and (self.low >= 0 or self.marker):
            self.bound = min((n for n in extents if n > self.high), default=None)

    def drawn(self, resized: Callable[[int], int]) -> torch.Tensor:
        dtype, shape = self.tensor.dtype, [resized(n) for n in self.tensor.shape]
        if dtype == torch.bool:
            return torch.rand(shape) < self.mean
        if dtype.is_floating_point:
            return self.low + (self.high - self.low) * torch.rand(shape, dtype=torch.float64)
        low, high = int(self.low), int(self.high)
        if self.bound is None:
            return torch.randint(low, high + 1, shape)
        # A length starts at 1, and an index at 0.
        low, high = min(max(low, 0), 1), resized(self.bound)
        if self.is_distinct and math.prod(shape) > high - low:
            raise Rejected("the example's indices are distinct, and so many can't be")
        if self.is_distinct:
            values = low + torch.randperm(high - low)[: math.prod(shape)].view(shape)
        else:
            values = torch.randint(low, high, shape)
        if self.marker is None:
            return values
        return values.masked_fill(torch.rand(shape) < 0.2, self.marker)

    def like(self, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """A copy with the example's order of axes in memory."""
        order = sorted(range(values.dim()), key=lambda axis: -self.tensor.stride()[axis])
        if self.tensor.is_contiguous() or 0 in self.tensor.stride():
            order.sort()
        back = [order.index(axis) for axis in range(values.dim())]
        dense = values.permute(order).to(dtype, memory_format=torch.contiguous_format, copy=True)
        return dense.permute(back).requires_grad_(self.requires_grad)


def has_structure(tensor: torch.Tensor) -> bool:
    """As a mask, a table of cosines, a buffer of zeros or a list of offsets has."""
    if tensor.numel() < 2 or tensor.is_complex() or "_x2" in str(tensor.dtype):
        return True
    if tensor.dtype == torch.bool:
        return tensor.dim() > 1 and bool(
            (tensor == tensor.tril()).all() or not tensor.tril(-1).any()
        )
    values = tensor.double()
    if not values.isfinite().all():
        return True
    if not tensor.is_floating_point():
        return values.numel() > 2 and bool((values.flatten().diff() >= 0).all())
    if values.min() == values.max():
        return False
    width = values.shape[-1]
    twice = width % 2 == 0 and (
        torch.equal(*values.chunk(2, -1)) or torch.equal(values[..., ::2], values[..., 1::2])
    )
    return twice or 0 in tensor.stride() or bool((values == 0).double().mean() > 0.3)


class ExampleProblem(Problem):
    def __init__(self, name: str, reference: Any, arguments: Any) -> None:
        self.name, self.found = name, reference
        self.arguments = (arguments,) if torch.is_tensor(arguments) else tuple(arguments)
        self.built: dict[torch.dtype, Callable[..., Any]] = {}
        tensors = [x for x in tree_leaves(self.arguments) if torch.is_tensor(x)]
        wide = [x.dtype for x in tensors if x.is_floating_point() and x.itemsize > 1]
        self.dtype = next(iter(wide or [x.dtype for x in tensors]), torch.float32)
        self.dtypes = (str(self.dtype).removeprefix("torch."),)

        extents = {n for x in tensors for n in x.shape if n > 1}
        self.examples = {id(x): Example(x, extents) for x in tensors}
        kept = [example for example in self.examples.values() if example.is_kept]
        extents -= {n for example in kept for n in (*example.tensor.shape, example.bound)}
        self.names: dict[int, str] = {}  # of the extents that vary
        names = parameter_names(self.reference(self.dtype, {}))
        kept_names = []
        for position, argument in enumerate(self.arguments):
            owner = names[position] if position < len(names) else f"argument{position}"
            for i, x in enumerate(filter(torch.is_tensor, tree_leaves(argument))):
                own = owner if x is argument else f"{owner}.{i}"
                kept_names += [own] if self.examples[id(x)].is_kept and x.numel() > 1 else []
                for axis, n in enumerate(x.shape):
                    if n in extents:
                        self.names.setdefault(n, f"{own}.dim{axis}")
        self.sizes = [Size(size, n) for n, size in self.names.items()]
        self.sizes.append(Size(VALUES, "drawn", ("drawn",)))
        self.given = [{VALUES: "example"}]
        if kept_names:
            self.notes = [
                f"the values and extents of {', '.join(kept_names)} stay as in the example, since "
                "they show a structure; a function `inputs` lets them vary"
            ]

    def inputs(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[Any]:
        def resized(extent: int) -> int:
            return int(str(sizes[self.names[extent]])) if extent in self.names else extent

        if sizes[VALUES] == "example" and any(resized(n) != n for n in self.names):
            raise Rejected("the example has other sizes")
        made: dict[int, torch.Tensor] = {}

        def remade(value: Any) -> Any:
            if type(value) is int and value >= LEAST_PLAIN_EXTENT:
                return resized(value)
            if isinstance(value, torch.Size):
                return torch.Size(map(resized, value))
            if not torch.is_tensor(value):
                return value
            if id(value) not in made:
                example = self.examples[id(value)]
                is_kept = example.is_kept or sizes[VALUES] == "example"
                values = example.tensor if is_kept else example.drawn(resized)
                made[id(value)] = example.like(
                    values, dtype if value.dtype == self.dtype else value.dtype
                )
            return made[id(value)]

        arguments: Sequence[Any] = tree_map(
            remade, self.arguments, is_leaf=lambda value: isinstance(value, torch.Size)
        )
        return arguments

    def reference(self, dtype: torch.dtype, sizes: Sizes) -> Callable[..., Any]:
        if dtype not in self.built:
            self.built[dtype] = built(self.found, dtype, CPU)
        return self.built[dtype]
