"""Runs recorded steps on one copy of the reference's values, exact or noisy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .noise import Noise
from .tape import Buffer, Step, Tape, View, wide_type


class Diverged(Exception):
    """Noise has changed a shape or a value that Python code saw, so the tape no longer holds."""


class Copy:
    """The values of the buffers, in float64. Without `noise` they are exact."""

    def __init__(self, noise: Noise | None = None):
        self.noise = noise
        self.values: dict[Buffer, Tensor] = {}

    def read(self, view: View) -> Tensor:
        buffer = view.buffer
        base = self.values.get(buffer)
        if base is None:
            base = buffer.constant
        if base is None:
            assert buffer.origin is not None
            base = self.values[buffer] = buffer.origin.to(wide_type(buffer.dtype), copy=True)
        return view.of(base)

    def arguments(self, step: Step) -> list[Any]:
        noise = self.noise
        if noise is not None:
            noise.begin_step()

        def operand(view: Any) -> Any:
            if not isinstance(view, View):
                return view
            x = self.read(view)
            if noise is None or view.rounding is None or not step.rounds_operands:
                return x
            return noise.round(x, view.rounding)

        args = step.template.copy()
        for slot in step.slots:
            entry = args[slot]
            args[slot] = [operand(v) for v in entry] if isinstance(entry, list) else operand(entry)
        return args

    def store(self, view: View, x: Tensor) -> None:
        if x.shape != view.shape:
            raise Diverged
        wide = wide_type(view.dtype)
        if x.dtype != wide or x.is_conj() or (x.stride() != view.stride and not _alike(x, view)):
            x = torch.empty_strided(view.shape, view.stride, dtype=wide).copy_(x)
        self.values[view.buffer] = torch.view_as_real(x) if wide.is_complex else x

    def execute(self, step: Step, args: list[Any]) -> None:
        result = step.compute(args) if self.noise is None else step.sample(args, self.noise)
        if step.results:
            for view, x in zip(step.results, tensors_in(result)):
                self.store(view, x)
        elif step.destination is None and repr(result) != repr(step.escaped):
            raise Diverged


def tensors_in(result: Any) -> Sequence[Tensor]:
    if isinstance(result, Tensor):
        return (result,)
    return [x for x in result if isinstance(x, Tensor)] if isinstance(result, (tuple, list)) else ()


def _alike(x: Tensor, view: View) -> bool:
    return all(n == 1 or a == b for n, a, b in zip(view.shape, x.stride(), view.stride))


class Plan:
    """The steps that the outputs depend on, each with the buffers to free after it."""

    def __init__(self, tape: Tape):
        self.outputs = tape.outputs
        needed = {view.buffer for view in tape.outputs}
        self.steps: list[tuple[Step, list[Buffer]]] = []
        for step in reversed(tape.steps):
            made = [view.buffer for view in step.results]
            for buffer in made:
                buffer.needed = buffer in needed
            if step.destination is not None:
                made.append(step.destination.buffer)
            wanted = any(buffer in needed and buffer.constant is None for buffer in made)
            if wanted or is_noisy_guard(step):
                used = {view.buffer for view in step.operands}.union(made)
                self.steps.append((step, list(used - needed)))
                needed |= used
        self.steps.reverse()

    def run(self, noise: Noise) -> list[Tensor]:
        copy = Copy(noise)
        for step, last_used in self.steps:
            copy.execute(step, copy.arguments(step))
            for buffer in last_used:
                copy.values.pop(buffer, None)
        return [copy.read(view) for view in self.outputs]


def is_noisy_guard(step: Step) -> bool:
    return step.is_guard and any(v.buffer.noisy or v.rounding is not None for v in step.operands)
