"""An operator's call as named tensors and JSON texts, which is how case files hold it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .._checking.values import as_stored
from .._protocol import Reply
from .._tracing.operators import operator_of

# The attribute of an argument whose tensor holds pairs of real numbers.
COMPLEX = '"complex"'
_CONSTANTS = (torch.dtype, torch.layout, torch.memory_format)


@dataclass
class Arguments:
    tensors: dict[str, Tensor] = field(default_factory=dict)  # those of a list are NAME.0, NAME.1
    attributes: dict[str, str] = field(default_factory=dict)  # without those at their defaults

    @staticmethod
    def of(op: Any, named: Mapping[str, Any]) -> Arguments:
        """The device is left out, as a replay chooses its own."""
        found = Arguments()
        for parameter in op._schema.arguments:
            name, value = parameter.name, named.get(parameter.name)
            if isinstance(value, Tensor):
                found.add(name, value)
            elif isinstance(value, (list, tuple)) and any(isinstance(x, Tensor) for x in value):
                for i, each in enumerate(value):
                    if each is not None:
                        found.add(f"{name}.{i}", each)
            elif value is None or name in ("device", "pin_memory", "non_blocking", "layout"):
                continue
            elif not parameter.has_default_value() or value != parameter.default_value:
                text = json.dumps(value, default=_as_json, separators=(",", ":"))
                found.attributes[name.lower()] = text
        return found

    def add(self, name: str, tensor: Tensor) -> None:
        self.tensors[name] = as_stored(tensor)
        if tensor.is_complex():
            self.attributes[name.lower()] = COMPLEX

    def keywords(self, op: Any, device: torch.device) -> dict[str, Any]:
        """What to call the operator with."""
        parameters = {parameter.name.lower(): parameter for parameter in op._schema.arguments}
        values: dict[str, Any] = {}
        for name, text in self.attributes.items():
            if text != COMPLEX:
                values[name] = _value_of(name, text)
        for name, tensor in self.tensors.items():
            if self.attributes.get(name.lower()) == COMPLEX:
                tensor = torch.view_as_complex(tensor)
            owner, _, index = name.lower().partition(".")
            if index.isdecimal() and int(index) < 1024:
                entries = values.setdefault(owner, [])
                entries += [None] * (int(index) + 1 - len(entries))
                entries[int(index)] = tensor
            else:
                values[name.lower()] = tensor
        if unknown := values.keys() - (parameters.keys() - {"device"}):
            raise Reply("invalid", f"{op.name()} has no argument '{min(unknown)}': {op._schema}")
        if "device" in parameters and not self.tensors:
            values["device"] = device
        return {
            parameter.name: values.get(name)
            for name, parameter in parameters.items()
            if name in values or not parameter.has_default_value()
        }


def _as_json(value: Any) -> Any:
    return {"real": value.real, "imag": value.imag} if isinstance(value, complex) else str(value)


def _value_of(name: str, text: str) -> Any:
    try:
        value = json.loads(text)
    except ValueError:
        raise Reply("invalid", f"the attribute {name}={text} is not JSON") from None
    if isinstance(value, dict) and value.keys() == {"real", "imag"}:
        return complex(**value)
    if isinstance(value, str) and value.startswith("torch."):
        constant = vars(torch).get(value.removeprefix("torch."))
        return constant if isinstance(constant, _CONSTANTS) else value
    return value


def by_name(op: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {**dict(zip(operator_of(op).names, args)), **kwargs}


def call(op: Any, named: Mapping[str, Any]) -> Any:
    """Positionally where the schema allows, since the tracer's decompositions rename arguments."""
    operator, rest = operator_of(op), dict(named)
    names = operator.names[: operator.positional]
    count = max((i + 1 for i, name in enumerate(names) if name in rest), default=0)
    args = [rest.pop(name, usual) for name, usual in zip(names[:count], operator.defaults)]
    return op(*args, **rest)


def is_plain(x: Tensor) -> bool:
    special = x.is_nested or x.is_quantized or x._is_zerotensor() or "bits" in str(x.dtype)
    return x.layout == torch.strided and not special


@cache
def out_arguments(op: Any) -> tuple[str, ...]:
    return tuple(argument.name for argument in op._schema.arguments if argument.is_out)


@cache
def written_arguments(op: Any) -> frozenset[str]:
    """Batch norm updates its running statistics, though its schema does not say so."""
    return frozenset(
        argument.name
        for argument in op._schema.arguments
        if (argument.alias_info is not None and argument.alias_info.is_write)
        or argument.name in ("running_mean", "running_var")
    )


def results_of(op: Any, returned: Any) -> dict[str, Tensor]:
    """By name, and without those that are only a written argument handed back."""
    returns = op._schema.returns
    if any(each.alias_info is not None and each.alias_info.is_write for each in returns):
        return {}
    leaves = tree_leaves(returned)
    names = [each.name for each in returns]
    if len(names) != len(leaves) or not all(names):
        names = ["output"] if len(leaves) == 1 else [f"output{i}" for i in range(len(leaves))]
    return {name: leaf for name, leaf in zip(names, leaves) if isinstance(leaf, Tensor)}


@cache
def computes(op: Any) -> bool:
    """False for views, allocations and questions about a tensor."""
    operator = operator_of(op)
    gives_tensor = any("Tensor" in str(each.type) for each in op._schema.returns)
    allocates = re.search(r"(^|_)empty(_|$)", operator.name) and op.namespace == "aten"
    return (gives_tensor or operator.writes) and not (
        op.is_view or operator.is_view or allocates or operator.name == "record_stream"
    )


def is_random(op: Any, named: Mapping[str, Any]) -> bool:
    """Attention carries the tag of a random operator even when it has no dropout."""
    if "dropout_p" in operator_of(op).names:
        return bool(named.get("dropout_p"))
    return torch.Tag.nondeterministic_seeded in op.tags


def is_pure(op: Any) -> bool:
    """Whether its results follow from the values of its arguments, and it touches nothing else.

    TorchScript's built-in functions, such as aten::save, are not known to the dispatcher.
    """
    return (
        op.namespace == "aten"
        and torch._C._dispatch_has_kernel(op.name())
        and computes(op)
        and not any(word in op.name() for word in ("from_file", "as_strided"))
    )


def pure_operator(name: str) -> Any:
    """The operator that a case file names, as in aten::add.Tensor."""
    base, _, overload = name.removeprefix("aten::").partition(".")
    op = getattr(getattr(torch.ops.aten, base, None), overload or "default", None)
    if not isinstance(op, torch._ops.OpOverload):
        raise Reply("invalid", f"PyTorch {torch.__version__} has no operator {name}")
    if not is_pure(op):
        raise Reply("invalid", f"{name} is no pure function of tensors, so a case can't name it")
    return op


@cache
def functional_form(op: Any) -> Any:
    """Of an operator with `out` arguments, the overload that returns them; or None."""

    def inputs(each: Any) -> list[tuple[str, str]]:
        optional = ("dtype", "layout", "device", "pin_memory")
        arguments = each._schema.arguments
        return [(a.name, str(a.type)) for a in arguments if not a.is_out and a.name not in optional]

    packet = op.overloadpacket
    forms = (getattr(packet, name) for name in packet.overloads())
    return next((f for f in forms if not f._schema.is_mutable and inputs(f) == inputs(op)), None)
