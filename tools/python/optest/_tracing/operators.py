"""What the recorder needs to know of an ATen operator, and its in-place and out= forms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from . import layers  # noqa: F401  (it adds to DECOMPOSITIONS)
from .decompositions import DECOMPOSITIONS

aten = torch.ops.aten
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_UNMARKED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "set_"}
# These write only what they move, so a large cache is not copied for each of its rows.
_WRITE_IN_PLACE = {
    *("copy", "fill", "zero", "masked_fill", "masked_scatter", "scatter"),
    *("index_put", "_index_put_impl", "index_copy", "index_fill"),
}


@dataclass(frozen=True)
class Operator:
    name: str  # without its namespace if that is aten, and without the _ of an in-place form
    names: list[str]  # of its arguments
    defaults: list[Any]
    positional: int
    is_view: bool
    is_random: bool
    writes: bool
    has_result: bool  # a tensor, or a Python value that depends on a tensor's values
    shape_follows_values: bool
    unwrap: Callable[..., Any] | None  # calls the operators that it merely stands for
    decomposition: Callable[..., Any] | None  # ours
    fallback: Callable[..., Any] | None  # PyTorch's

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        rest = zip(self.names[len(args) :], self.defaults[len(args) :])
        return [*args, *(kwargs.get(name, default) for name, default in rest)]


@cache
def operator_of(op: Any) -> Operator:
    schema, name = op._schema, op._opname
    in_place = schema.is_mutable and name.endswith("_")
    if in_place:
        name = name.replace("__i", "__") if name.startswith("__") else name[:-1]
    outs = [argument.name for argument in schema.arguments if argument.is_out]

    unwrap: Callable[..., Any] | None = None
    if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), _COMPOSITE):
        unwrap = partial(op._op_dk, _COMPOSITE)
    elif op.namespace == "prims":
        unwrap = op.impl_aten
    elif op.namespace != "aten":
        name = op.name()
    elif outs:
        unwrap = partial(_into_outs, name, outs)
    elif name.startswith("_foreach_"):
        unwrap = partial(_for_each, op._opname.removeprefix("_foreach_"), in_place)
    elif in_place:
        unwrap = partial(_in_place, name)
    elif name.endswith("_copy") and torch.Tag.view_copy in op.tags:
        unwrap = partial(_view_copy, name.removesuffix("_copy"))

    is_composite = isinstance(unwrap, partial) and unwrap.func == op._op_dk
    is_view = op.is_view or torch.Tag.inplace_view in op.tags or op._opname in _UNMARKED_VIEWS
    return Operator(
        name=name,
        names=[argument.name for argument in schema.arguments],
        defaults=[argument.default_value for argument in schema.arguments],
        positional=sum(not argument.kwarg_only for argument in schema.arguments),
        is_view=is_view and not is_composite and name != "lift_fresh",
        is_random=torch.Tag.nondeterministic_seeded in op.tags
        and not is_composite
        and name not in DECOMPOSITIONS,
        writes=schema.is_mutable,
        has_result=torch.Tag.data_dependent_output in op.tags
        or any("Tensor" in str(result.type) for result in schema.returns),
        shape_follows_values=torch.Tag.dynamic_output_shape in op.tags,
        unwrap=unwrap,
        decomposition=None if in_place else DECOMPOSITIONS.get(name),
        fallback=decomposition_table.get(op),
    )


def _in_place(name: str, x: Tensor, *args: Any, **kwargs: Any) -> Any:
    if name == "copy" and isinstance(args[0], Tensor) and args[0].dtype != x.dtype:
        return x.copy_(args[0].to(x.dtype))
    combines = "reduce" in kwargs or ("index_put" in name and len(args) > 2 and args[2])
    if name in _WRITE_IN_PLACE and not combines:
        return NotImplemented
    return x.copy_(getattr(aten, name)(x, *args, **kwargs))


def _into_outs(name: str, outs: list[str], *args: Any, **kwargs: Any) -> Any:
    targets = [kwargs.pop(out) for out in outs]
    function = getattr(aten, name)
    if not any(isinstance(x, (Tensor, list)) for x in args) or name in ("zeros", "ones", "full"):
        kwargs["dtype"] = targets[0].dtype
    results = function(*args, **kwargs)
    for target, result in zip(targets, [results] if len(outs) == 1 else results):
        (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)
    return targets[0] if len(outs) == 1 else tuple(targets)


def _for_each(name: str, in_place: bool, *args: Any, **kwargs: Any) -> Any:
    function = aten.linalg_vector_norm if name == "norm" else getattr(aten, name)
    if name.startswith("addc") and len(args) == 4:
        function = lambda *a: getattr(aten, name)(*a[:3], value=a[3])  # noqa: E731
    results = [
        function(*(x[i] if isinstance(x, (list, tuple)) else x for x in args), **kwargs)
        for i in range(len(args[0]))
    ]
    return None if in_place else results


def _view_copy(name: str, *args: Any, **kwargs: Any) -> Any:
    views = getattr(aten, name)(*args, **kwargs)
    copy = partial(torch.clone, memory_format=torch.contiguous_format)
    return copy(views) if isinstance(views, Tensor) else [copy(view) for view in views]
