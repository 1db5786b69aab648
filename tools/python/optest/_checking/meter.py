"""Counts the work of PyTorch code, and stops it before an operation that exceeds a budget."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# The unit of work is one element of an elementwise operation, as the tracer runs it. These say
# what else costs in that unit.
OPERATION = 2500
MULTIPLY_ADD = 1 / 32
FUSED = 5  # a norm, a softmax or a loss is traced as several operations

PRODUCTS = {"mm": 0, "bmm": 0, "_int_mm": 0, "_scaled_mm": 0, "addmm": 1, "baddbmm": 1, "addbmm": 1}
MOVES = {"clone", "_to_copy", "copy_", "_unsafe_view", "_local_scalar_dense", "lift_fresh"}
FILLS = ("empty", "zeros", "ones", "full", "new_", "fill_", "zero_", "scalar_tensor")


class OverBudget(BaseException):
    """No `except Exception` of the user's may stop it."""


class Mode(TorchDispatchMode):
    """A dispatch mode that spares the seconds it takes to import torch.compile."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False


class Meter(Mode):
    def __init__(self, budget: float) -> None:
        super().__init__()
        self.budget, self.work = budget, 0.0
        self.computed: set[str] = set()

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if getattr(func, "is_view", False):
            self.spend(OPERATION / 10)
            return func(*args, **kwargs or {})
        name = name_of(func)
        if computes(name):
            self.computed.add(name)
        expected = expected_work(func, name, args)
        weight = FUSED if any(word in name for word in ("norm", "softmax", "loss")) else 1
        self.spend(weight * (OPERATION + expected))
        result = func(*args, **kwargs or {})
        self.spend(max(0.0, sum(tensor.numel() for tensor in tensors_in([result])) - expected))
        return result

    def spend(self, work: float) -> None:
        self.work += work
        if self.work > self.budget:
            raise OverBudget


def name_of(func: Any) -> str:
    return str(func.__name__).partition(".")[0]


def computes(name: str) -> bool:
    """Whether an operator that is no view does more than allocate, copy or convert."""
    return name not in MOVES and not name.startswith(FILLS)


def tensors_in(values: Sequence[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, (tuple, list)):
            yield from tensors_in(value)


def expected_work(func: Any, name: str, args: Sequence[Any]) -> float:
    """From the arguments alone, for the operators whose result may be far larger than they are."""
    shapes = [tensor.shape for tensor in tensors_in(args)]
    largest = max((shape.numel() for shape in shapes), default=0)
    if name in PRODUCTS:
        a, b = args[PRODUCTS[name]], args[PRODUCTS[name] + 1]
        results = a.shape[:-1].numel() * b.shape[-1]
        return float(max(largest, results * (1 + a.shape[-1] * MULTIPLY_ADD)))
    if "scaled_dot_product" in name:
        scores = shapes[0][:-1].numel() * shapes[1][-2]
        return largest + scores * (FUSED + 2 * shapes[0][-1] * MULTIPLY_ADD)
    if name == "convolution":
        places = shapes[0].numel() / max(shapes[0][1], 1) / (1 if args[6] else math.prod(args[3]))
        products = places * (shapes[1][0] + shapes[1].numel() * MULTIPLY_ADD)
        return max(largest, products, convolved_size(*args[:9]))
    if "cdist" in name or name == "_euclidean_dist":
        return shapes[0].numel() * shapes[1][-2]
    if name in ("eye", "tril_indices", "triu_indices"):
        return float(args[0] * args[min(1, len(args) - 1)])
    if name == "repeat":
        return float(largest * math.prod(args[1]))
    if torch.Tag.pointwise in getattr(func, "tags", ()):
        rank = max(map(len, shapes), default=0)
        padded = [(1,) * (rank - len(shape)) + tuple(shape) for shape in shapes]
        return float(math.prod(max(extents) for extents in zip(*padded)))
    if hasattr(func, "_schema"):
        for parameter, value in zip(func._schema.arguments, args):
            if parameter.name == "size" and isinstance(value, (tuple, list)):
                return float(max(largest, math.prod(value)))
    return largest


def convolved_size(x: torch.Tensor, weight: torch.Tensor, *settings: Any) -> int:
    """Strides multiply the size of a transposed convolution's result, and padding adds to any."""
    _, *lists, transposed, _, groups = settings
    rank = weight.dim() - 2
    strides, pads, dilations = (list(each) * (rank // len(each)) for each in lists)
    size: int = len(x) * (weight.shape[1] * groups if transposed else weight.shape[0])
    for n, k, stride, pad, dilation in zip(x.shape[2:], weight.shape[2:], strides, pads, dilations):
        beyond = dilation * (k - 1) - 2 * pad
        size *= max(
            0, (n - 1) * stride + beyond + 1 if transposed else (n - beyond - 1) // stride + 1
        )
    return size
