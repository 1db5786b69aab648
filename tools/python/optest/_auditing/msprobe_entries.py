"""What the entries of an msprobe dump.json stand for: functions, plain values and tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.overrides import get_overridable_functions

from .._protocol import Message

_OWNERS = {"Functional": torch.nn.functional, "Tensor": Tensor, "Torch": torch}
_OWNERS |= {"VF": torch._C._VariableFunctions}

# Gives the tensor for an entry that describes one.
TensorSource = Callable[[Message], Tensor]


class NotJudged(Exception):
    pass


@cache
def _tensor_functions() -> set[Any]:
    return {function for group in get_overridable_functions().values() for function in group}


def function_named(api: str) -> Callable[..., Any]:
    """A dump is data, so it may name only the functions that compute on tensors."""
    owner, *path = api.split(".")
    found: Any = _OWNERS.get(owner)
    for name in path:
        found = getattr(found, name, None)
    if owner == "Distributed":
        raise NotJudged("it is collective")
    if owner not in _OWNERS or not callable(found) or found not in _tensor_functions():
        raise NotJudged("it is not one of PyTorch's functions on tensors")
    return found  # type: ignore[no-any-return]


def value_of(entry: Any, tensor_for: TensorSource) -> Any:
    if isinstance(entry, list):
        return tuple(value_of(each, tensor_for) for each in entry)
    if not isinstance(entry, dict):
        return entry
    kind = entry.get("type")
    if "shape" in entry and str(kind).startswith("torch."):
        return tensor_for(entry)
    if kind in ("torch.dtype", "torch.memory_format"):
        name = str(entry.get("value") or entry.get("format")).removeprefix("torch.")
        constant = vars(torch).get(name)
        if isinstance(constant, (torch.dtype, torch.memory_format)):
            return constant
    elif kind == "slice":
        return slice(*entry["value"])
    elif kind == "ellipsis":
        return ...
    elif kind == "torch.device":
        return None
    elif "value" in entry:
        return entry["value"]
    raise NotJudged(f"it has an argument of the type {kind}")


def drawn_like(entry: Message) -> Tensor:
    """Within the dumped range, and normal with the dumped mean and norm."""
    dtype, shape = (
        value_of({"type": "torch.dtype", "value": entry["dtype"]}, drawn_like),
        entry["shape"],
    )
    count = math.prod(shape)
    if count == 0:
        return torch.empty(shape, dtype=dtype)
    low: Any = entry.get("Min_except_inf_nan", entry.get("Min"))
    high: Any = entry.get("Max_except_inf_nan", entry.get("Max"))
    if not all(isinstance(end, (int, float)) and math.isfinite(end) for end in (low, high)):
        raise NotJudged("the dump has no finite range for one of its tensors")
    if not dtype.is_floating_point:
        return torch.randint(int(low), int(high) + 1, shape).to(dtype)
    mean, norm = entry.get("Mean"), entry.get("Norm")
    if not all(isinstance(x, (int, float)) and math.isfinite(x) for x in (mean, norm)):
        return torch.empty(shape, dtype=torch.float64).uniform_(low, high).to(dtype)
    deviation = math.sqrt(max(entry["Norm"] ** 2 / count - entry["Mean"] ** 2, 0))
    return torch.randn(shape).mul_(deviation).add_(entry["Mean"]).clamp_(low, high).to(dtype)


def tensors_in(entries: Any) -> list[Message]:
    found: list[Message] = []
    pending = [entries]
    while pending:
        entry = pending.pop()
        if isinstance(entry, dict) and "shape" in entry and "type" in entry:
            found.append(entry)
        elif isinstance(entry, (dict, list)):
            pending += reversed(list(entry.values() if isinstance(entry, dict) else entry))
    return found
