"""Finds the calls in which a NaN or an infinity arises from arguments that have none."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_leaves

from . import aten
from .reporter import Call, Reporter

NAN, INFINITY = "nan", "infinity"


def kinds_in(values: Iterable[Any], with_minus_infinity: bool = True) -> set[str]:
    """Of tensors and plain numbers. A mask's -inf is an argument, and so arises nowhere."""
    found = set()
    for value in tree_leaves(list(values)):
        if isinstance(value, float) and not math.isfinite(value):
            found.add(NAN if math.isnan(value) else INFINITY)
        elif isinstance(value, Tensor) and _can_be_summed(value):
            tensor = value.detach().float() if value.element_size() == 1 else value.detach()
            # One pass settles it for nearly every tensor.
            if not math.isfinite(tensor.sum()):
                found |= {NAN} if tensor.isnan().any() else set()
                infinite = tensor.isinf() if with_minus_infinity else tensor.isposinf()
                found |= {INFINITY} if infinite.any() else set()
    return found


def _can_be_summed(x: Tensor) -> bool:
    return x.is_floating_point() and aten.is_plain(x) and "_x2" not in str(x.dtype)


class Origins:
    """Reports the first of each kind."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.sought = {NAN, INFINITY}

    def watch(
        self, op: Any, named: dict[str, Any], run: Callable[[], Any], call: Call
    ) -> tuple[Any, bool]:
        """What `run` returns, and whether one arose in it."""
        if not self.sought:
            return run(), False
        written, outs = aten.written_arguments(op), aten.out_arguments(op)
        held = kinds_in(named.get(name) for name in written if name not in outs)
        returned = run()
        made = [returned, [named.get(name) for name in written]]
        given = [value for name, value in named.items() if name not in written]
        return returned, self.examine(call, made, [given, [float(kind) for kind in held]])

    def examine(self, call: Call, made: list[Any], given: list[Any]) -> bool:
        arose = kinds_in(made) & self.sought
        if arose:
            # The exponential of a mask's -inf is 0, so an infinite result has overflowed.
            arose -= kinds_in(given, with_minus_infinity=not call.op.startswith("aten::exp"))
        for kind in arose:
            self.reporter.arose(kind, call)
        self.sought -= arose
        return bool(arose)
