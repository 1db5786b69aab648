"""Sees every operator that a model calls, runs it as it is, and reports it."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .._protocol import Message
from . import aten
from .origins import Origins
from .parts import Part, is_for_each, parts_of
from .places import Places
from .reporter import Call, Reporter
from .sampling import Sampler
from .stream import Snapshot, Stream

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_COLLECTIVES = ("c10d", "_c10d_functional", "c10d_functional", "_dtensor", "symm_mem")
_MOST_TENSORS, _HIGHEST_RANK = 128, 8


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(
        self, stream: Stream, greeting: Message, references: Mapping[str, Callable[..., Any]]
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.stream, self.references = stream, references
        self.reporter = Reporter(stream, greeting["contracts"])
        self.origins = Origins(self.reporter)
        self.sampler = Sampler(greeting["per_signature"])
        self.most_bytes: int = greeting["most_bytes"]
        self.places = Places()
        self.positions = itertools.count(1)
        self.used_references: set[str] = set()

    def close(self, error: str = "") -> None:
        for name in sorted(self.references.keys() - self.used_references):
            self.reporter.note(f"{name} has a reference, but was never called")
        self.stream.close(error)

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        run = partial(op, *args, **kwargs or {})
        if not self.stream.is_open:
            return run()
        if not isinstance(op, torch._ops.OpOverload):
            self.reporter.not_judged(op.name(), "it takes a function as an argument")
            return run()
        if any(kind is not Tensor for kind in types):
            return NotImplemented  # the subclass goes first, and we see the calls that it makes
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        if _is_made_of_others(op, tensors) and self.reference_for(op) is None:
            with self:
                return op._op_dk(_COMPOSITE, *args, **kwargs or {})
        named = aten.by_name(op, args, kwargs or {})
        on_meta = any(x.is_meta for x in tensors) or str(named.get("device")) == "meta"
        if not aten.computes(op) or on_meta:
            return run()
        if reason := _why_out_of_reach(op, tensors):
            self.reporter.not_judged(op.name(), reason)
            return run()
        if reason := self.why_not_judged(op, named, tensors):
            self.reporter.not_judged(op.name(), reason)
            shown = aten.Arguments({str(i): x for i, x in enumerate(tensors)})
            call = self.new_call(op.name(), shown)
            return self.origins.watch(op, named, run, call)[0]
        return self.record(op, named, run)

    def reference_for(self, op: Any) -> Callable[..., Any] | None:
        for name in (op.name(), op.name().partition(".")[0]):
            if name in self.references:
                self.used_references.add(name)
                return self.references[name]
        return None

    def why_not_judged(self, op: Any, named: dict[str, Any], tensors: list[Tensor]) -> str:
        if self.reference_for(op) is None:
            if op.namespace != "aten":
                return "it is a custom operator with no reference"
            if aten.is_random(op, named):
                return "it is random"
            if not aten.is_pure(op) or (aten.out_arguments(op) and not aten.functional_form(op)):
                return "its result depends on more than the values of its arguments"
        if is_for_each(op):
            return ""
        if len(tensors) > _MOST_TENSORS or any(x.dim() > _HIGHEST_RANK for x in tensors):
            return f"it takes over {_MOST_TENSORS} tensors, or a rank above {_HIGHEST_RANK}"
        if sum(x.numel() * x.element_size() for x in tensors) > self.most_bytes:
            return "its tensors are too large for this machine's memory"
        return ""

    def new_call(self, op: str, arguments: aten.Arguments) -> Call:
        layouts = [(name, x.dtype, x.shape, x.stride()) for name, x in arguments.tensors.items()]
        signature = self.sampler.number_of((op, *arguments.attributes.items(), *layouts))
        return Call(op, self.places.current(), next(self.positions), arguments, signature)

    @contextlib.contextmanager
    def harmless_to_model(self, op: Any) -> Iterator[None]:
        """What goes wrong in recording a call, such as a lack of memory, costs only its verdict."""
        try:
            yield
        except Exception as error:
            problem = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
            self.reporter.not_judged(op.name(), f"it could not be recorded: {problem}")

    def record(self, op: Any, named: dict[str, Any], run: Callable[[], Any]) -> Any:
        calls: list[tuple[Part, Call, list[Snapshot] | None]] = []
        with self.harmless_to_model(op):
            for part in parts_of(op, named):
                call = self.new_call(part.op.name(), part.arguments)
                is_taken = self.sampler.takes(call.place, call.op, call.signature)
                calls.append((part, call, self.reporter.begin(call) if is_taken else None))
        if not calls:
            return run()
        try:
            returned, arose = self.origins.watch(op, named, run, calls[0][1])
        except Exception as error:
            self.reporter.not_judged(op.name(), f"it raised {type(error).__name__}")
            raise
        for part, call, inputs in calls:
            with self.harmless_to_model(op):
                if inputs is None and arose and not op._schema.is_mutable:
                    inputs = self.reporter.begin(call)
                if inputs is None:
                    self.reporter.repeat(call)
                else:
                    # An `out` argument may be an input too, which then changes.
                    self.report(part, call, inputs, returned, not aten.out_arguments(op))
        return returned

    def report(
        self, part: Part, call: Call, inputs: list[Snapshot], returned: Any, keeps_inputs: bool
    ) -> None:
        outputs = part.outputs(returned)
        if not all(aten.is_plain(x) and x.dim() <= _HIGHEST_RANK for x in outputs.values()):
            self.reporter.not_judged(call.op, "it gives no ordinary tensor")
        elif not any(x.numel() for x in outputs.values()):
            self.stream.send({"kind": "nothing"}, now=True)
        else:
            # Fetching the inputs again also waits for a copy that does not block.
            changed = self.reporter.changed_input(call, inputs, outputs)
            reference = self.reference_for(part.op)
            function = part.bound(reference, list(outputs)) if reference else None
            self.reporter.finish(call, inputs, outputs, function, changed if keeps_inputs else "")


def _why_out_of_reach(op: Any, tensors: list[Tensor]) -> str:
    """For a call whose tensors we must not even look at."""
    if op.namespace in _COLLECTIVES:
        return "it is collective"
    if not all(map(aten.is_plain, tensors)):
        return "it takes a sparse, nested or quantized tensor"
    if any(x.is_cuda for x in tensors) and torch.cuda.is_current_stream_capturing():
        return "it is captured into a graph, and does not run yet"
    return ""


def _is_made_of_others(op: Any, tensors: list[Tensor]) -> bool:
    """Inference mode hands us such operators whole, unless the device has a kernel for them."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    if not torch._C._dispatch_has_kernel(op.name()) or not has_kernel(op.name(), _COMPOSITE):
        return False
    keys = {torch._C._dispatch_key_for_device(x.device.type) for x in tensors}
    return all(map(aten.is_plain, tensors)) and not any(has_kernel(op.name(), key) for key in keys)
