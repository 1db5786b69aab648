"""Finds the elements of the arguments that a reference never uses, such as a cache's free pages.

The tape is run once more on marks that require a gradient. A move passes them on, and so does a
pointwise step; any other step uses them, as does being an output. What gets no gradient is dead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .calls import Function, Upstream
from .contract import Contract
from .moves import Cast, Moved
from .replay import Copy, is_noisy_guard, tensors_in
from .tape import Buffer, Step, Tape, View
from .tracer import Call


def dead_elements(
    reference: Function,
    args: Sequence[Any],
    upstream: Upstream = None,
    parameters: Sequence[Tensor] = (),
) -> list[Tensor | None]:
    """A mask for each of the flattened arguments, or None where all of its elements are used."""
    call = Call(reference, args, upstream, parameters)
    tape = call.record(Contract())
    # If noise can change which elements are read, all of them may be.
    if any(is_noisy_guard(step) for step in tape.steps):
        return [None] * len(tree_leaves(args))
    with torch.inference_mode(False), torch.enable_grad():
        used = _Marks(tape).used([view.buffer for view in call.arguments if view is not None])

    def dead(view: View | None) -> Tensor | None:
        if view is None or view.buffer not in used or not view.dtype.is_floating_point:
            return None
        mask = ~view.of(used[view.buffer])
        return mask if mask.any() else None

    return [dead(view) for view in call.arguments]


class _Marks:
    def __init__(self, tape: Tape):
        self._tape = tape
        self._marks: dict[Buffer, Tensor] = {}
        self._uses: list[Tensor] = []

    def used(self, buffers: list[Buffer]) -> dict[Buffer, Tensor]:
        # One that is also read as another type is taken to be used.
        views = [view for step in self._tape.steps for view in step.operands]
        given = {v.buffer: v.buffer.origin for v in views if v.buffer.origin is not None}
        shared = [x.data_ptr() for buffer, x in given.items() if not buffer.dtype.is_floating_point]
        roots = {
            buffer: torch.zeros(buffer.size, requires_grad=True)
            for buffer in buffers
            if buffer.dtype.is_floating_point and buffer.dtype.itemsize > 1
            if buffer.origin is not None and buffer.origin.data_ptr() not in shared
        }
        self._marks = {buffer: root.clone() for buffer, root in roots.items()}
        exact = Copy()
        for step in self._tape.steps:
            args = exact.arguments(step)
            self._follow(step, args)
            exact.execute(step, args)
        for view in self._tape.outputs:
            self._use(view)
        found: Sequence[Tensor | None] = [None] * len(roots)
        if self._uses:
            total = torch.stack(self._uses).sum()
            found = torch.autograd.grad(total, list(roots.values()), allow_unused=True)
        return {
            buffer: torch.zeros(buffer.size, dtype=torch.bool) if counts is None else counts != 0
            for buffer, counts in zip(roots, found)
        }

    def _use(self, view: View) -> None:
        marks = self._marks.get(view.buffer)
        if marks is not None and marks.requires_grad:
            self._uses.append((marks if view.dtype.is_complex else view.of(marks)).sum())

    def _of(self, view: Any) -> Any:
        if not isinstance(view, View):
            return view
        if view.buffer not in self._marks:
            self._marks[view.buffer] = torch.zeros(view.buffer.size)
        return view.of(self._marks[view.buffer])

    def _follow(self, step: Step, args: list[Any]) -> None:
        floats = list(step.float_operands())
        if not any(view.buffer in self._marks for view in floats):
            return
        targets = [step.destination] if step.destination else step.results
        passes = len(targets) == 1 and all(v.dtype.is_floating_point for v in floats + targets)
        # What the data chooses is not dead: a kernel may well multiply by (x > 0).
        if any(view.buffer.from_floats for view in step.operands if view not in floats):
            passes = False
        if passes and (step.pointwise or isinstance(step, Cast)):
            marks = sum((self._of(view) for view in floats), torch.zeros(targets[0].shape))
        elif passes and isinstance(step, Moved):
            marks = self._moved(step, args)
        else:
            for view in floats:
                self._use(view)
            return
        for view, x in zip(step.results, tensors_in(marks)):
            flat = torch.zeros(view.buffer.size)
            view.of(flat).copy_(x)
            self._marks[view.buffer] = flat

    def _moved(self, step: Step, args: list[Any]) -> Any:
        args = args.copy()
        for slot in step.slots:
            entry = step.template[slot]
            if isinstance(entry, list):
                is_data = any(v is not None and v.dtype.is_floating_point for v in entry)
                args[slot] = [self._of(view) for view in entry] if is_data else args[slot]
            elif entry.dtype.is_floating_point:
                args[slot] = self._of(entry)
        return step.call(args)
