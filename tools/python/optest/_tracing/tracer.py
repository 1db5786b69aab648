"""Derives the limits of one call: records the reference once, then replays it with noise."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .calls import Function, Upstream, Value, cloned, run
from .contract import ROUNDOFF, Contract
from .errors import CannotTrace, random_reference
from .limits import Output, Samples, samples_of
from .noise import LEAST_COPIES, NATURAL_COPIES, PUSHED_COPIES, Noise
from .pointwise import USUAL_SIZE
from .recorder import Interceptor, Recorder
from .replay import Copy, Diverged, Plan, is_noisy_guard
from .sums import share_repeated
from .tape import SIXTEEN_BITS, Tape, View
from .ties import is_candidate, tie_arrays

# The copies are doubles themselves, so they can't hold noise much finer than this.
_FLOAT64_ROUNDOFF = 2.0**-50


@dataclass
class Trace:
    outputs: list[Output]  # in the order of `run`
    notes: list[str]


def trace(
    reference: Function,
    args: Sequence[Any],
    contract: Contract | None = None,
    upstream: Upstream = None,
    parameters: Sequence[Tensor] = (),
    written: Iterable[int] = (),
) -> Trace:
    """The limits of the reference's outputs. Neither the arguments nor a module are changed.

    An argument is an output if the reference writes it, or if its position is in `written`.
    Raises CannotTrace, or else whatever the reference itself raises.
    """
    call = Call(reference, args, upstream, parameters, written)
    tape = call.record(contract or Contract())
    samples = [
        samples_of(plain, exact, view.buffer, tape)
        for plain, exact, view in zip(call.plain, call.take_exact(), tape.outputs)
    ]
    floats = [x for x in tree_leaves(args) if isinstance(x, Tensor) and x.is_floating_point()]
    _sample(call, tape, samples, any(map(_has_repeats, floats)))

    size, given_nan = _size_of(floats)
    outputs = [each.output(size, given_nan) for each in samples]
    if any(_may_hold_indices(output, view) for output, view in zip(outputs, tape.outputs)):
        for output, arrays in zip(outputs, tie_arrays(tape)):
            _allow_ties(output, arrays)
    notes = [
        f"the reference, run plainly, is itself past the limit of {output.label}"
        + (f", by {each.widening:.2g} times" if math.isfinite(each.widening) else "")
        + "; the limit was widened to admit it"
        for output, each in zip(outputs, samples)
        if each.widening > 1
    ]
    tape.steps.clear()  # they refer back to the tape, and would wait for the garbage collector
    return Trace(outputs, notes)


def _sample(call: Call, tape: Tape, samples: list[Samples], repeats: bool) -> None:
    plan = Plan(tape)
    steps = [step for step, _ in plan.steps]
    if not any(view.buffer.noisy for view in tape.outputs) and not any(map(is_noisy_guard, steps)):
        return

    def add_copy(number: int, pushes: bool) -> None:
        try:
            try:
                values = plan.run(Noise(number, pushes, repeats))
            except Diverged:
                values = call.rerun(tape, Noise(number, pushes, repeats))
        except (IndexError, RuntimeError, ValueError, OverflowError, AssertionError):
            return  # noise has tipped an index out of range, or the like: no right kernel does that
        if [x.shape for x in values] == [each.exact.shape for each in samples]:
            for each, x in zip(samples, values):
                each.add(x)

    for number in range(NATURAL_COPIES):
        add_copy(number, pushes=False)
    pushes = any([step.settle() for step in steps])  # noqa: C419  (every one must settle)
    for number in range(NATURAL_COPIES, NATURAL_COPIES + PUSHED_COPIES if pushes else LEAST_COPIES):
        add_copy(number, pushes)
    if samples and samples[0].count < 2:
        for each in samples:
            each.give_up()


def _has_repeats(x: Tensor) -> bool:
    corner = x.detach()[(slice(16),) * x.dim()].float()
    return any(share_repeated(corner, dim).mean() > 0.25 for dim in range(x.dim()) if x.numel())


def _size_of(floats: list[Tensor]) -> tuple[float, bool]:
    """The greatest finite magnitude, up to a usual size, and whether there is a NaN."""
    size, has_nan = 0.0, False
    for x in floats:
        if x.numel() and x.dtype.itemsize > 1:
            greatest = x.detach().abs().max().item()
            if not math.isfinite(greatest):
                has_nan |= math.isnan(greatest)
                greatest = x.detach().nan_to_num(0, 0, 0).abs_().max().item()
            size = max(size, greatest)
    return min(size, USUAL_SIZE), has_nan


def _may_hold_indices(output: Output, view: View) -> bool:
    return view.buffer.from_ties and "low" in output.arrays and not output.dtype.is_floating_point


def _allow_ties(output: Output, ties: dict[str, Tensor]) -> None:
    """An index must point at a tied value, which says more than the range of its copies does."""
    arrays = output.arrays
    if not ties or "low" not in arrays:
        return
    is_index = ties["last"] >= ties["first"]
    arrays.update(ties)
    for name in ("low", "high"):
        arrays[name] = torch.where(is_index, arrays["exact"], arrays[name])
    unjudged = arrays.pop("unjudged", torch.zeros_like(is_index)).masked_fill(is_index, 0)
    # The plain run never fails. Where it chose another index, so may a kernel.
    unjudged = unjudged.masked_fill(is_index & ~is_candidate(output.plain.long(), ties), 1)
    if unjudged.any():
        arrays["unjudged"] = unjudged.long()


class Call:
    """A reference and its arguments, which can be run as often as needed."""

    def __init__(
        self,
        reference: Function,
        args: Sequence[Any],
        upstream: Upstream,
        parameters: Sequence[Tensor],
        written: Iterable[int] = (),
    ):
        self._reference = reference
        self._args = args
        self._upstream = upstream
        self._parameters = parameters
        self._written = set(written)
        self._exact: list[Tensor] = []
        self.plain: list[Value] = []
        self.arguments: list[View | None] = []  # flattened

    def record(self, contract: Contract) -> Tape:
        """Runs the reference exactly, and then plainly."""
        types = {x.dtype for x in tree_leaves(self._args) if isinstance(x, Tensor)}
        tape = self._record(contract, types)
        output_types = {value.tensor.dtype for value in self.plain}
        if tape.narrow is None and output_types.intersection(SIXTEEN_BITS):
            tape = self._record(contract, types | output_types)
        return tape

    def take_exact(self) -> list[Tensor]:
        exact, self._exact = self._exact, []
        return exact

    def _record(self, contract: Contract, types: set[torch.dtype]) -> Tape:
        floats = {dtype.to_real() for dtype in types if dtype.is_floating_point or dtype.is_complex}
        narrow = next((dtype for dtype in SIXTEEN_BITS if dtype in types), None)
        tape = Tape(contract, narrow, _FLOAT64_ROUNDOFF if floats == {torch.float64} else ROUNDOFF)
        recorder = Recorder(tape, Copy())
        problem: Exception | None = None
        try:
            self._exact = self._run_recorded(recorder)
        except Exception as error:
            problem = error
        self.plain = self._run_plainly(recorder)
        if recorder.first_draw is not None and self._differs_between_runs(recorder):
            raise recorder.first_draw
        if isinstance(problem, CannotTrace):
            raise problem
        if problem is not None or (recorder.failure is not None and recorder.failure.operation):
            raise recorder.failure or CannotTrace(
                f"the reference runs plainly, but not in exact arithmetic: {problem!r}",
                "Remove what makes it depend on a rounding error, such as an assertion.",
            )
        if not self._agrees_with_plain_run(tape) and self._differs_between_runs(recorder):
            raise random_reference()
        for i, (exact, plain) in enumerate(zip(self._exact, self.plain)):
            if exact.shape != plain.tensor.shape:
                raise CannotTrace(
                    f"the shape of the reference's output {i} depends on its rounding errors",
                    "Return a tensor of a fixed shape, with a mask or a count beside it.",
                )
        return tape

    def _agrees_with_plain_run(self, tape: Tape) -> bool:
        """Roughly. It is enough to rule out random numbers from Python or NumPy."""
        for exact, plain in zip(self._exact, self.plain):
            if exact.shape != plain.tensor.shape:
                return False
            spacing = exact.numel() // 256 + 1
            a, b = (
                x.flatten()[::spacing].double().nan_to_num(0, 0, 0) for x in (exact, plain.tensor)
            )
            bound = 64 * torch.finfo(tape.narrow or torch.float32).eps if a.numel() else 0
            if (a - b).norm() > min(bound, 0.02) * a.norm():
                return False
        return True

    def _differs_between_runs(self, recorder: Recorder) -> bool:
        def octets(value: Value) -> Tensor:
            return (
                value.tensor.clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)
            )

        # What the reference leaves uninitialised may differ without being random.
        if recorder.first_draw is None and any("empty" in name for name in recorder.tape.called):
            return False
        return any(
            not torch.equal(octets(first), octets(again))
            for _ in range(2)
            for first, again in zip(self.plain, self._run_plainly(recorder))
        )

    def rerun(self, guide: Tape, noise: Noise) -> list[Tensor]:
        """One noisy copy, where noise changes the path that the reference's Python code takes."""
        noise.replays = False
        tape = Tape(guide.contract, guide.narrow, guide.unit)
        try:
            return self._run_recorded(Recorder(tape, Copy(noise), guide))
        finally:
            tape.steps.clear()

    def _run_recorded(self, recorder: Recorder) -> list[Tensor]:
        args = cloned(self._args)
        leaves = tree_leaves(args)
        positions = [i for i, x in enumerate(leaves) if isinstance(x, Tensor)]
        memory, is_exact = recorder.memory, recorder.copy.noise is None
        try:
            if is_exact:
                self.arguments = [
                    recorder.view_of(x) if i in positions else None for i, x in enumerate(leaves)
                ]
            with self._state_kept(), _without_mkldnn(), Interceptor(recorder), recorder:
                values = run(self._reference, args, self._upstream, self._parameters, positions)
            if is_exact:
                self._written.update(i for i in positions if memory.was_written(leaves[i]))
            values = [v for v in values if v.kind != "argument" or v.position in self._written]
            recorder.tape.outputs = [recorder.view_of(value.tensor) for value in values]
            found = [recorder.copy.read(view) for view in recorder.tape.outputs]
            if is_exact:
                for value, exact in zip(values, found):
                    _check_accounted_for(value, exact)
            return found
        finally:
            memory.restore()
            memory.release()
            recorder.copy.values.clear()

    def _run_plainly(self, recorder: Recorder) -> list[Value]:
        args = cloned(self._args)
        try:
            with self._state_kept():
                values = run(self._reference, args, self._upstream, self._parameters, self._written)
            # A result may be a module's own buffer, which is about to be restored.
            return [
                Value(v.kind, v.position, v.tensor.clone())
                if recorder.memory.saved(v.tensor)
                else v
                for v in values
            ]
        finally:
            recorder.memory.restore()

    @contextmanager
    def _state_kept(self) -> Iterator[None]:
        """A backward pass inside the reference would add to its parameters' gradients each time."""
        is_module = isinstance(self._reference, torch.nn.Module)
        parameters = list(self._reference.parameters()) if is_module else []  # type: ignore[attr-defined]
        gradients = [parameter.grad for parameter in parameters]
        try:
            yield
        finally:
            for parameter, gradient in zip(parameters, gradients):
                parameter.grad = gradient


@contextmanager
def _without_mkldnn() -> Iterator[None]:
    """With it, a recurrent layer is one opaque operator."""
    enabled = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(False)
    try:
        yield
    finally:
        torch._C._set_mkldnn_enabled(enabled)


def _check_accounted_for(value: Value, exact: Tensor) -> None:
    """The recorder gives each tensor its exact values, so any others came from behind its back."""
    spacing = exact.numel() // 4096 + 1
    seen, expected = (x.flatten()[::spacing] for x in (value.tensor, exact))
    if not torch.allclose(seen.double(), expected.to(seen.dtype).double(), 0.01, 1e-30, True):
        raise CannotTrace(
            "the reference's result was written by code that is not PyTorch's",
            "Write the reference with PyTorch operators, not with Triton, NumPy or an extension.",
        )
