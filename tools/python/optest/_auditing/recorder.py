"""Sees every operator that a model calls, runs it as it is, and reports it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .._protocol import Message
from . import aten, not_finite
from .limits import Function
from .places import Places
from .reporter import Call, Reporter
from .sampling import Sampler
from .stream import Stream

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_COLLECTIVES = ("c10d", "_c10d_functional", "c10d_functional", "_dtensor", "symm_mem")
_MOST_TENSORS, _HIGHEST_RANK = 128, 8


@dataclass
class Part:
    """A call, or one entry of a call that works through lists of tensors, as optimisers make."""

    op: Any
    call: Call
    outputs: Callable[[Any], dict[str, Tensor]]  # by name, from what the whole call returned


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(
        self, stream: Stream, greeting: Message, references: Mapping[str, Callable[..., Any]]
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.stream, self.references = stream, references
        self.reporter = Reporter(stream, greeting["contracts"])
        self.sampler = Sampler(greeting["per_signature"])
        self.most_bytes: int = greeting["most_bytes"]
        self.places = Places()
        self.positions = itertools.count(1)
        self.sought = {not_finite.NAN, not_finite.INFINITY}

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not self.stream.is_open:
            return op(*args, **kwargs)
        if not isinstance(op, torch._ops.OpOverload):
            self.reporter.not_judged(op.name(), "it takes a function as an argument")
            return op(*args, **kwargs)
        if any(kind is not Tensor for kind in types):
            return NotImplemented  # the subclass goes first, and we see the calls that it makes
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        if _is_made_of_others(op, tensors) and self.reference_for(op) is None:
            with self:
                return op._op_dk(_COMPOSITE, *args, **kwargs)
        named = aten.by_name(op, args, kwargs)
        on_meta = any(x.is_meta for x in tensors) or str(named.get("device")) == "meta"
        if not aten.computes(op) or on_meta:
            return op(*args, **kwargs)
        if reason := self.why_not_judged(op, named, tensors):
            self.reporter.not_judged(op.name(), reason)
            if not all(map(_is_plain, tensors)):
                return op(*args, **kwargs)
            whole = Call(op.name(), self.places.current(), next(self.positions), aten.Arguments())
            whole.arguments.tensors = {str(i): x for i, x in enumerate(tensors)}
            return self.watching(op, named, lambda: op(*args, **kwargs), whole)[0]
        return self.record(op, named, lambda: op(*args, **kwargs))

    def reference_for(self, op: Any) -> Callable[..., Any] | None:
        return self.references.get(op.name()) or self.references.get(op.name().partition(".")[0])

    def why_not_judged(self, op: Any, named: dict[str, Any], tensors: list[Tensor]) -> str:
        if op.namespace in _COLLECTIVES:
            return "it is collective"
        if not all(map(_is_plain, tensors)):
            return "it takes a sparse, nested or quantized tensor"
        if self.reference_for(op) is None:
            if op.namespace != "aten":
                return "it is a custom operator with no reference"
            if aten.is_random(op, named):
                return "it is random"
            if not aten.is_pure(op) or (_outs_of(op) and aten.functional_form(op) is None):
                return "its result depends on more than the values of its arguments"
        if _is_for_each(op):
            return ""
        if len(tensors) > _MOST_TENSORS or any(x.dim() > _HIGHEST_RANK for x in tensors):
            return f"it takes over {_MOST_TENSORS} tensors, or a rank above {_HIGHEST_RANK}"
        if sum(x.numel() * x.element_size() for x in tensors) > self.most_bytes:
            return "its tensors are too large for this machine's memory"
        return ""

    def watching(
        self, op: Any, named: dict[str, Any], run: Callable[[], Any], call: Call
    ) -> tuple[Any, bool]:
        """What the operator returns, and whether the first NaN or infinity arose in it."""
        if not self.sought:
            return run(), False
        written, outs = aten.written_arguments(op), _outs_of(op)
        overwritten = [named.get(name) for name in written]
        held = not_finite.kinds_in(named.get(name) for name in written if name not in outs)
        returned = run()
        made = [
            x for x in tree_leaves([returned, overwritten]) if torch.is_tensor(x) and _is_plain(x)
        ]
        given = [value for name, value in named.items() if name not in written]
        return returned, self.note_origin(call, made, [given, [float(kind) for kind in held]])

    def note_origin(self, call: Call, made: list[Tensor], given: list[Any]) -> bool:
        arose = not_finite.kinds_in(made) & self.sought
        if arose:
            # The exponential of a mask's -inf is 0, so an infinite result has overflowed.
            masks_vanish = call.op.startswith("aten::exp")
            arose -= not_finite.kinds_in(given, with_minus_infinity=not masks_vanish)
        for kind in arose:
            self.reporter.arose(kind, call)
        self.sought -= arose
        return bool(arose)

    def number(self, call: Call) -> None:
        tensors, attributes = call.arguments.tensors, call.arguments.attributes
        layouts = [(name, x.dtype, x.shape, x.stride()) for name, x in tensors.items()]
        call.signature = self.sampler.number_of((call.op, *attributes.items(), *layouts))

    def record(self, op: Any, named: dict[str, Any], run: Callable[[], Any]) -> Any:
        parts = list(self.parts_of(op, named))
        taken = {
            index: self.reporter.begin(part.call)
            for index, part in enumerate(parts)
            if self.sampler.takes(part.call.place, part.call.op, part.call.signature)
        }
        try:
            returned, arose = self.watching(op, named, run, parts[0].call) if parts else (run(), 0)
        except Exception as error:
            self.reporter.not_judged(op.name(), f"it raised {type(error).__name__}")
            raise
        for index, part in enumerate(parts):
            if index not in taken and arose and not op._schema.is_mutable:
                taken[index] = self.reporter.begin(part.call)
            if index not in taken:
                self.reporter.repeat(part.call)
                continue
            outputs = part.outputs(returned)
            if not all(_is_plain(x) and x.dim() <= _HIGHEST_RANK for x in outputs.values()):
                self.reporter.not_judged(op.name(), "it gives no ordinary tensor")
            elif not any(x.numel() for x in outputs.values()):
                self.stream.send({"kind": "nothing"}, now=True)
            else:
                # An `out` argument may be an input too.
                changed = self.reporter.changed_input(part.call, taken[index], outputs)
                reference = self.function_for(part, list(outputs))
                changed = "" if _outs_of(op) else changed
                self.reporter.finish(part.call, taken[index], outputs, reference, changed)
        return returned

    def parts_of(self, op: Any, named: dict[str, Any]) -> Iterator[Part]:
        place = self.places.current()

        def part(form: Any, values: dict[str, Any], returned: Callable[[Any], Any]) -> Part:
            arguments = aten.Arguments.of(form, values)
            if not arguments.tensors and "dtype" not in arguments.attributes:
                _make_type_explicit(form, values, arguments)
            written = aten.written_arguments(form)

            def outputs(whole: Any) -> dict[str, Tensor]:
                tensors = arguments.tensors.items()
                changed = {n: x for n, x in tensors if n.partition(".")[0] in written}
                return aten.results_of(form, returned(whole)) | changed

            call = Call(form.name(), place, next(self.positions), arguments)
            self.number(call)
            return Part(form, call, outputs)

        if _is_for_each(op):
            for i in range(len(named["self"])):
                entry = {name: _entry(name, value, i) for name, value in named.items()}
                yield part(op, entry, lambda whole, i=i: whole and whole[i : i + 1])  # type: ignore[misc]
        elif (outs := _outs_of(op)) and op.namespace == "aten":
            inputs = {name: value for name, value in named.items() if name not in outs}
            yield part(aten.functional_form(op), inputs, lambda _: [named[out] for out in outs])
        else:
            yield part(op, named, lambda whole: whole)

    def function_for(self, part: Part, outputs: list[str]) -> Function | None:
        """The user's reference takes the operator's arguments, and gives its results in order."""
        reference = self.reference_for(part.op)
        if reference is None:
            return None
        results = [name for name in outputs if name not in part.call.arguments.tensors]

        def function(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
            arguments = replace(part.call.arguments, tensors=tensors)
            named = arguments.keywords(part.op, torch.device("cpu"))
            parameters = part.op._schema.arguments
            values = {p.name: named.get(p.name, p.default_value) for p in parameters}
            keywords = {p.name: values.pop(p.name) for p in parameters if p.kwarg_only}
            returned = tree_leaves(reference(*values.values(), **keywords))
            given = [x for x in returned if x is not None] if results else []
            if len(given) != len(results):
                raise ValueError(f"it returns {len(given)} values, and not {len(results)}")
            return dict(zip(results, given))

        return function


def _is_plain(x: Tensor) -> bool:
    return x.layout == torch.strided and not (x.is_nested or x.is_quantized or x._is_zerotensor())


def _outs_of(op: Any) -> list[str]:
    return [argument.name for argument in op._schema.arguments if argument.is_out]


def _is_for_each(op: Any) -> bool:
    return bool(op.name().startswith("aten::_foreach_")) and not _outs_of(op)


def _entry(name: str, value: Any, index: int) -> Any:
    is_list = isinstance(value, (list, tuple)) or name == "scalars"
    return value[index : index + 1] if is_list else value


def _make_type_explicit(op: Any, named: dict[str, Any], arguments: aten.Arguments) -> None:
    """The process that judges a factory's call does not share the model's default type."""
    if "dtype" in (argument.name for argument in op._schema.arguments):
        on_meta = aten.call(op, {**named, "device": torch.device("meta"), "pin_memory": None})
        arguments.attributes["dtype"] = f'"{on_meta.dtype}"'


def _is_made_of_others(op: Any, tensors: list[Tensor]) -> bool:
    """Inference mode hands us such operators whole, unless the device has a kernel for them."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    if not torch._C._dispatch_has_kernel(op.name()) or not has_kernel(op.name(), _COMPOSITE):
        return False
    keys = {torch._C._dispatch_key_for_device(x.device.type) for x in tensors}
    return all(map(_is_plain, tensors)) and not any(has_kernel(op.name(), key) for key in keys)
