"""Turns what the dispatcher hands over into calls that can be judged one by one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from . import aten
from .limits import Function


@dataclass
class Part:
    """A call, or one entry of a call that works through lists of tensors, as optimisers make."""

    op: Any
    arguments: aten.Arguments
    own_result: Callable[[Any], Any]  # from what the whole call returned

    def outputs(self, returned: Any) -> dict[str, Tensor]:
        """Its results, and then the arguments that it writes."""
        written, tensors = aten.written_arguments(self.op), self.arguments.tensors
        changed = {name: x for name, x in tensors.items() if name.partition(".")[0] in written}
        return aten.results_of(self.op, self.own_result(returned)) | changed

    def bound(self, reference: Callable[..., Any], outputs: list[str]) -> Function:
        """The user's reference takes the operator's arguments, and gives its results in order."""
        results = [name for name in outputs if name not in self.arguments.tensors]

        def function(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
            named = replace(self.arguments, tensors=tensors).keywords(self.op, torch.device("cpu"))
            parameters = self.op._schema.arguments
            values = {p.name: named.get(p.name, p.default_value) for p in parameters}
            keywords = {p.name: values.pop(p.name) for p in parameters if p.kwarg_only}
            returned = tree_leaves(reference(*values.values(), **keywords))
            given = [x for x in returned if x is not None] if results else []
            if len(given) != len(results):
                raise ValueError(f"it returns {len(given)} values, and not {len(results)}")
            return dict(zip(results, given))

        return function


def is_for_each(op: Any) -> bool:
    return bool(op.name().startswith("aten::_foreach_")) and not aten.out_arguments(op)


def parts_of(op: Any, named: dict[str, Any]) -> Iterator[Part]:
    outs = aten.out_arguments(op)
    if is_for_each(op):
        for i in range(len(named["self"])):
            entry = {name: _entry(i, value, name) for name, value in named.items()}
            yield Part(op, aten.Arguments.of(op, entry), partial(_entry, i))
    elif outs and op.namespace == "aten":
        form, targets = aten.functional_form(op), [named[out] for out in outs]
        inputs = {name: value for name, value in named.items() if name not in outs}
        yield Part(form, _typed_arguments(form, inputs), lambda _: targets)
    else:
        yield Part(op, _typed_arguments(op, named), lambda returned: returned)


def _entry(index: int, value: Any, name: str = "") -> Any:
    is_list = isinstance(value, (list, tuple)) or name == "scalars"
    return value[index : index + 1] if is_list else value


def _typed_arguments(op: Any, named: dict[str, Any]) -> aten.Arguments:
    """A factory's type is spelt out, as the process that judges it has its own default type."""
    arguments = aten.Arguments.of(op, named)
    takes_type = any(argument.name == "dtype" for argument in op._schema.arguments)
    if takes_type and not arguments.tensors and "dtype" not in arguments.attributes:
        on_meta = aten.call(op, {**named, "device": torch.device("meta"), "pin_memory": None})
        arguments.attributes["dtype"] = f'"{on_meta.dtype}"'
    return arguments
