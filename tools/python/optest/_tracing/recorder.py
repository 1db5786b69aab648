"""Runs the user's reference, and makes a step of every primitive that it calls.

The reference sees tensors of its own types, so its code runs unchanged. Beside each one a `Copy`
holds the values in float64, and the tensor is given those values, rounded.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from . import layers
from .decompositions import ON_INTEGERS
from .errors import CannotTrace, random_reference, unknown_operation
from .flags import FLAGS, set_flags
from .memory import Memory, real_type, whole_storage
from .moves import Cast, Exact, Literal, Moved, Selected
from .operators import Operator, operator_of
from .products import Product
from .ranking import Picked
from .replay import Copy, tensors_in
from .rules import rule_for
from .tape import Step, Tape, View, is_inexact, wide_type
from .tipping import Reinterpreted


class Recorder(TorchDispatchMode):
    """With a noisy `copy`, it follows the steps of `guide` for as long as the reference does."""

    def __init__(self, tape: Tape, copy: Copy, guide: Tape | None = None):
        super().__init__()  # type: ignore[no-untyped-call]
        self.tape = tape
        self.copy = copy
        self.memory = Memory(tape, copy)
        self.failure: CannotTrace | None = None  # kept, in case the reference swallows it
        self.first_draw: CannotTrace | None = None
        self._guide = iter(guide.steps if guide else ())
        self._depth = 0
        self._falling_back: set[Any] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch imports its compiler, which takes seconds

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        operator = operator_of(op)
        if operator.is_view:
            return self._view(op, operator, args, kwargs)
        if self._depth == 0:
            self.tape.called.add(operator.name)
        self._depth += 1
        try:
            return self._dispatch(op, operator, args, kwargs)
        except CannotTrace as error:
            self.failure = self.failure or error
            raise
        except Exception as error:
            # If the plain run raises too, the reference rejects the call and this is not shown.
            if self._depth == 1:
                reason = str(error).partition("\n")[0]
                self.failure = self.failure or unknown_operation(op.name(), reason)
            raise
        finally:
            self._depth -= 1

    def _view(self, op: Any, operator: Operator, args: Any, kwargs: Any) -> Any:
        if not operator.name.startswith("resize"):
            return op(*args, **kwargs)
        before = args[0].untyped_storage().nbytes()
        result = op(*args, **kwargs)
        if result.untyped_storage().nbytes() != before:
            self.memory.forget(result)
        return result

    def _dispatch(self, op: Any, operator: Operator, args: Any, kwargs: Any) -> Any:
        if operator.is_random:
            return self._draw(op, operator, args, kwargs)
        result = self._rewritten(operator.unwrap, args, kwargs)
        if result is not NotImplemented:
            return result
        if not operator.has_result and not operator.writes:
            return op(*args, **kwargs)

        arguments = operator.arguments(args, kwargs)
        tensors = [x for argument in arguments for x in tensors_in(argument)]
        on_integers = not any(is_inexact(x.dtype) for x in tensors)
        if not on_integers or operator.name in ON_INTEGERS:
            result = self._rewritten(operator.decomposition, args, kwargs)
            if result is not NotImplemented:
                return result

        rule = rule_for(operator.name, dict(zip(operator.names, arguments)))
        step = Literal() if operator.name == "lift_fresh" else rule() if rule else None
        real = None
        if on_integers and not operator.writes:
            real = op(*args, **kwargs)
            if operator.name == "lift_fresh":
                return real
            if not any(is_inexact(x.dtype) for x in tensors_in(real)):
                step = step if isinstance(step, (Moved, Picked)) else Exact()
        if step is None:
            return self._fall_back(op, operator, args, kwargs)

        # A product can be very slow in 16 bits, and its type is known without running it.
        if real is None and not operator.writes and not isinstance(step, Product):
            real = op(*args, **kwargs)
        step.bind(self.tape, operator.name, op._op, operator.names, operator.positional)
        step.is_guard = operator.shape_follows_values and (
            operator.name != "index" or any(x.dtype == torch.bool for x in tensors[1:])
        )
        if operator.writes:
            self._write(step, arguments)
            return op(*args, **kwargs)
        return self.record(step, self._promoted(step, arguments, real), real)

    def _rewritten(self, rewrite: Any, args: Any, kwargs: Any) -> Any:
        if rewrite is None:
            return NotImplemented
        with self:
            return rewrite(*args, **kwargs)

    def _fall_back(self, op: Any, operator: Operator, args: Any, kwargs: Any) -> Any:
        # Some of PyTorch's decompositions only lead back to the operator itself.
        if op not in self._falling_back:
            self._falling_back.add(op)
            try:
                for rewrite in (operator.decomposition, operator.fallback):
                    result = self._rewritten(rewrite, args, kwargs)
                    if result is not NotImplemented:
                        return result
            finally:
                self._falling_back.remove(op)
        raise unknown_operation(op.name())

    def _draw(self, op: Any, operator: Operator, args: Any, kwargs: Any) -> Any:
        """Random numbers count as given. Whether they reach an output is found out afterwards."""
        self.first_draw = self.first_draw or random_reference(op.name())
        if not operator.writes:
            return op(*args, **kwargs)
        target = kwargs.get("out", args[0])
        drawn = target.clone()
        op(*args, **{**kwargs, "out": drawn}) if "out" in kwargs else op(drawn, *args[1:], **kwargs)
        with self:
            return (
                target.resize_(drawn.shape).copy_(drawn) if "out" in kwargs else target.copy_(drawn)
            )

    def _promoted(self, step: Step, arguments: list[Any], real: Any) -> list[Any]:
        """Makes a step of each cast that the operator does implicitly, as it may round."""
        results = tensors_in(real)
        if not results or not results[0].is_floating_point() or isinstance(step, Cast):
            return arguments
        dtype = results[0].dtype

        def promoted(x: Any) -> Any:
            if isinstance(x, list):
                return [promoted(each) for each in x]
            if not isinstance(x, Tensor) or x.dtype == dtype or x.is_complex():
                return x
            if isinstance(step, Selected) if x.is_floating_point() else step.promotes:
                with self:
                    return x.to(dtype)
            return x

        return [promoted(x) for x in arguments]

    def view_of(self, tensor: Tensor) -> View:
        buffers = self.memory.buffers_of(tensor)
        buffer = buffers.get(real_type(tensor))
        if buffer is None:
            if all(other.origin is not None and not other.written for other in buffers.values()):
                buffer = self.memory.add_given(tensor)
            else:
                buffer = self._reinterpret(tensor, next(iter(buffers)))
        return self.memory.operand(buffer, tensor)

    def _reinterpret(self, tensor: Tensor, source: torch.dtype) -> Any:
        buffers, dtype = self.memory.buffers_of(tensor), real_type(tensor)
        flat = whole_storage(tensor, source)[: buffers[source].size]
        step = Reinterpreted(source, dtype)
        step.bind(self.tape, "view", None, ["self"], 1)
        size = flat.nbytes // dtype.itemsize
        made = self.record(step, [flat], torch.empty(size, dtype=dtype))
        # The new buffer belongs to the old storage, and not to the tensor that was just made.
        buffers[dtype] = self.memory.buffers_of(made).pop(dtype)
        return buffers[dtype]

    def _read(self, step: Step, arguments: list[Any]) -> tuple[list[Any], Step | None]:
        """Fills in the step's operands. Gives their values, and the guide's step if that fits."""
        step.template = list(arguments)
        for slot, argument in enumerate(arguments):
            if isinstance(argument, Tensor):
                step.template[slot] = self.view_of(argument)
                step.operands.append(step.template[slot])
            elif tensors_in(argument):
                step.template[slot] = [x if x is None else self.view_of(x) for x in argument]
                step.operands += [view for view in step.template[slot] if view is not None]
            else:
                continue
            step.slots.append(slot)
        known = next(self._guide, None)
        if known is not None and known.function != step.function:
            known, self._guide = None, iter(())
        if known is not None and [v.shape for v in known.operands] != [
            v.shape for v in step.operands
        ]:
            known = None
        for view, recorded in zip(step.operands, known.operands if known else ()):
            view.rounding = recorded.rounding
        self.tape.steps.append(step)
        return self.copy.arguments(step), known

    def _write(self, step: Step, arguments: list[Any]) -> None:
        self.memory.prepare_write(self.view_of(arguments[0]).buffer, arguments[0])
        values, _ = self._read(step, arguments)
        step.destination = step.template[0]
        set_flags(step, values, [step.compute(values)])

    def record(self, step: Step, arguments: list[Any], real: Any) -> Any:
        """Runs a step on the copy. `real` is what the operator itself returned, if it was run."""
        if "dtype" in step.names and real is not None and tensors_in(real):
            arguments = list(arguments)
            arguments[step.names.index("dtype")] = wide_type(tensors_in(real)[0].dtype)
        values, known = self._read(step, arguments)
        noise = self.copy.noise
        result = known.sample(values, noise) if known and noise else step.compute(values)
        if isinstance(step, Product):
            real = torch.empty_like(result, dtype=arguments[0].dtype)
        if not tensors_in(real):
            step.escaped, step.is_guard = result, True
            return result

        tensors = [self._holder(x, y) for x, y in zip(tensors_in(real), tensors_in(result))]
        step.results = [self.memory.add_result(x) for x in tensors]
        if known is None:
            step.study(values, result)
            set_flags(step, values, tensors_in(result))
            result = result if noise is None else step.sample(values, noise)
        for view, recorded in zip(step.results, known.results if known else ()):
            for flag in FLAGS:
                setattr(view.buffer, flag, getattr(recorded.buffer, flag))
        for view, tensor, x in zip(step.results, tensors, tensors_in(result)):
            self.copy.store(view, x)
            tensor.copy_(x)
            if noise is None and not view.buffer.noisy and self.tape.may_keep(x):
                view.buffer.constant = self.copy.values[view.buffer]
        if isinstance(step, Product):
            return step.as_returned(tensors[0])
        return tensors[0] if isinstance(real, Tensor) else type(real)(tensors)

    def _holder(self, real: Tensor, exact: Tensor) -> Tensor:
        """A tensor for a result, with a storage of its own."""
        if real.shape == exact.shape and real.storage_offset() == 0 and not self.memory.knows(real):
            return real
        return torch.empty(exact.shape, dtype=real.dtype)


class Interceptor(TorchFunctionMode):
    """Catches the few calls that PyTorch does not dispatch, or not in one piece."""

    def __init__(self, recorder: Recorder):
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in (torch.rms_norm, torch.nn.functional.rms_norm):
            return layers.rms_norm(*args, **kwargs)
        if function not in (Tensor.tolist, Tensor.numpy, Tensor.__array__):
            return function(*args, **kwargs)
        recorder, x = self._recorder, args[0]
        with torch.utils._python_dispatch._disable_current_modes():
            step = Exact()
            step.bind(recorder.tape, "tolist", Tensor.tolist, ["self"], 1)
            listed = recorder.record(step, [x.detach()], None)
            if function is Tensor.tolist:
                return listed
            if is_inexact(x.dtype) and step.operands[0].buffer.from_floats:
                recorder.failure = recorder.failure or unknown_operation("NumPy")
                raise recorder.failure
            return function(*args, **kwargs)
