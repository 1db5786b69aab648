"""Finds the calls in which a NaN or an infinity arises from arguments that have none."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_leaves

NAN, INFINITY = "nan", "infinity"


def kinds_in(values: Iterable[Any], with_minus_infinity: bool = True) -> set[str]:
    """Of tensors and plain numbers. A mask's -inf is an argument, and so arises nowhere."""
    found = set()
    for value in tree_leaves(list(values)):
        if isinstance(value, float) and not math.isfinite(value):
            found.add(NAN if math.isnan(value) else INFINITY)
        elif isinstance(value, Tensor) and value.is_floating_point():
            tensor = value.detach().float() if value.element_size() == 1 else value.detach()
            # One pass settles it for nearly every tensor.
            if not math.isfinite(tensor.sum()):
                found |= {NAN} if tensor.isnan().any() else set()
                infinite = tensor.isinf() if with_minus_infinity else tensor.isposinf()
                found |= {INFINITY} if infinite.any() else set()
    return found
