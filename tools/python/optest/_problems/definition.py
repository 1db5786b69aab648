"""FlashInfer Trace and SOL-ExecBench: a definition.json, and optionally its workloads."""

from __future__ import annotations

import ast
import inspect
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .._problem import Problem, Size, Sizes, built, find, parameter_names
from .axes import Axes
from .definition_inputs import Inputs, bound_axes
from .files import dtype_name, field, invalid, read_json, run_source
from .solutions import load_solution
from .trial import trial
from .workloads import Slot, Workload, parse_slots, read_workloads

# A kernel may rely on the constant axes, so they shrink only if one call has more than this.
MOST_ELEMENTS = 2**18
MOST_TRIED_ELEMENTS = 2**24
USUAL_ELEMENTS = 2**13


class Definition(Problem):
    kernel_name = "run"
    only_dtypes = True

    def __init__(self, path: Path, name: str | None, workloads: Path | None) -> None:
        document = read_json(path)
        if isinstance(document, dict) and "sources" in document and "axes" not in document:
            raise invalid(
                path, "this is a solution, which goes after --kernel; name its definition"
            )
        self.name = field(document, "name", str, path)
        self.axes = Axes(document, path)
        self.slots, self.outputs = (
            parse_slots(document, key, document["axes"], path) for key in ("inputs", "outputs")
        )
        if not field(document, "reference", str, path, "").strip():
            raise invalid(path, "it has no `reference`, so there is nothing to judge a kernel by")
        types = [
            slot.dtype
            for slot in (*self.slots, *self.outputs)
            if slot.axes is not None and slot.dtype
        ]
        usual = (torch.float32, torch.float16, torch.bfloat16)
        self.dtypes = [
            dtype_name(next((t for t in types if t in usual), types[0] if types else usual[0]))
        ]
        self.remarks: list[str] = []
        self.notes = self.remarks
        self.workloads = self._read_workloads(path, workloads)

        module = run_source(document["reference"], f"{path}:reference")
        self.function = find(module, name or _entry_point(document["reference"]), "--reference")
        custom = field(document, "custom_inputs_entrypoint", str, path, "")
        if custom and not callable(getattr(module, custom, None)):
            raise invalid(
                path, f"its reference defines no `{custom}`, the custom_inputs_entrypoint"
            )
        init = None
        if not self.workloads and (source := field(document, "init", str, path, "")):
            init = getattr(run_source(source, f"{path}:init"), _entry_point(source), None)
        self.keywords = self._keywords()
        self.maker = Inputs(
            self.slots,
            self.axes,
            self.workloads,
            getattr(module, custom, None),
            init,
            self._fallbacks(),
        )
        self.held: Sizes = {}  # axes that need a value, which FlashInfer's `init` then replaces
        self._choose_sizes()
        self.returned, self.written = self._probe_outputs()

    def _read_workloads(self, path: Path, file: Path | None) -> list[Workload]:
        if file is None and path.with_name("workload.jsonl").is_file():
            file = path.with_name("workload.jsonl")
            self.remarks.append(f"the workloads are those of {file}")
        if file is None:
            return []
        workloads, skipped = read_workloads(
            file, self.name, self.axes.names, [s.name for s in self.slots]
        )
        for workload in workloads:
            if missing := [name for name in self.axes.variables if name not in workload.axes]:
                raise invalid(
                    f"{file}:{workload.line}", f"it gives no value for the axis `{missing[0]}`"
                )
        if skipped:
            self.remarks.append(f"{len(skipped)} of the workloads are skipped; {skipped[0]}")
        self.files = sorted(
            {str(file), *(str(blob) for w in workloads for blob, _ in w.stored.values())}
        )
        return workloads

    def _keywords(self) -> list[str] | None:
        """The inputs that the reference takes by name, or None if it takes them all in order."""
        parameters, names = (
            inspect.signature(self.function).parameters,
            [s.name for s in self.slots],
        )
        required = [
            p.name
            for p in parameters.values()
            if p.default is p.empty and p.kind is not p.VAR_KEYWORD
        ]
        return (
            [name for name in names if name in parameters] if set(required) <= set(names) else None
        )

    def _fallbacks(self) -> dict[str, Any]:
        parameters = inspect.signature(self.function).parameters
        given = {name for w in self.workloads for name in (*w.random, *w.stored, *w.scalars)}
        fallbacks = {}
        for slot in self.slots:
            parameter = parameters.get(slot.name)
            is_float_scalar = slot.axes is None and slot.dtype and slot.dtype.is_floating_point
            if (slot.name in given and slot.axes is not None) or (
                slot.axes is not None and not slot.optional
            ):
                continue
            if parameter is not None and parameter.default is not parameter.empty:
                fallbacks[slot.name] = parameter.default
            elif is_float_scalar:
                fallbacks[slot.name] = 1e-5 if "eps" in slot.name else 0.125
            elif slot.optional:
                fallbacks[slot.name] = None
        return fallbacks

    def _choose_sizes(self) -> None:
        if any(workload.stored for workload in self.workloads):
            # Stored indices and offsets fit their workload's axes alone.
            numbers = range(1, len(self.workloads) + 1)
            cheapest = min(numbers, key=lambda n: self._elements_at(self.workloads[n - 1].axes))
            self.sizes = [Size("workload", cheapest, tuple(numbers))]
            self.given = [{"workload": n} for n in numbers]
            return
        scalars = {}
        for slot in self.slots:
            values = tuple(
                dict.fromkeys(
                    w.scalars[slot.name] for w in self.workloads if slot.name in w.scalars
                )
            )
            if values:
                scalars[slot.name] = Size(slot.name, values[0], values)
        variables = self.axes.variables
        if self.maker.init is not None:
            taken = inspect.signature(self.maker.init).parameters
            # It works out the others, or those that default to 0, by itself.
            free = [name for name in variables if name in taken and taken[name].default != 0]
        else:
            free = variables
        usual = self._usual_axes({name: size.usual for name, size in scalars.items()})
        shrunk = {name: n for name, n in self.axes.constants.items() if usual.get(name, n) != n}
        self.held = {name: usual[name] for name in variables if name not in free}
        self.sizes = [
            *(Size(name, usual[name]) for name in free),
            *(Size(name, usual[name], (usual[name],)) for name in shrunk),
            *scalars.values(),
        ]
        points = [
            {**{name: w.axes[name] for name in free}, **w.scalars, **shrunk} for w in self.workloads
        ]
        self.given = points or ([shrunk] if shrunk else [])
        self.kernel_may_fix_sizes = bool(shrunk)
        if shrunk:
            held = " ".join(f"--size {name}={n}" for name, n in shrunk.items())
            self.remarks.append(
                f"constant axes are shrunk; for a kernel that relies on them: {held}"
            )

    def _elements_at(self, sizes: Sizes) -> float:
        with trial():
            axes = self.axes.resolved(sizes)
            return sum(math.prod(slot.shape(axes)) for slot in self.slots)
        return math.inf

    def _accepts(self, sizes: Sizes) -> bool:
        with trial():
            if self._elements_at(sizes) <= MOST_TRIED_ELEMENTS:
                self._call(*self.maker.make(sizes))
                return True
        return False

    def _usual_axes(self, scalars: Sizes) -> dict[str, Any]:
        """Small axes that the reference accepts."""
        variables, constants = self.axes.variables, self.axes.constants
        points = [{**scalars, **dict.fromkeys(variables, n)} for n in (32, 16, 8, 4, 2)]
        points = [p for p in points if self._elements_at(p) <= USUAL_ELEMENTS] or points[-1:]
        points += [{**scalars, **dict.fromkeys(variables, n)} for n in (8, 32, 128)]
        points += sorted(({**w.axes, **w.scalars} for w in self.workloads), key=self._elements_at)[
            :2
        ]
        for point in points:
            if self._elements_at(point) > MOST_ELEMENTS:
                for divisor in (4, 8, 16, 32, 64, 128):
                    # Dividing keeps the ratios; small axes, such as a head's, stay.
                    cut = {
                        name: n // divisor
                        for name, n in constants.items()
                        if n >= 1024 and n % divisor == 0
                    }
                    if (
                        cut
                        and self._elements_at({**point, **cut}) <= MOST_ELEMENTS // 4
                        and self._accepts({**point, **cut})
                    ):
                        return {**point, **cut}
            if self._accepts(point):
                return point
        return points[0]

    def _probe_outputs(self) -> tuple[int, set[int]]:
        """How many outputs the reference returns, and which arguments it writes."""
        usual = {size.name: size.usual for size in self.sizes}
        with trial():
            if len(self.outputs) > 1 or any(output.param for output in self.outputs):
                arguments = self.inputs(torch.float32, usual)
                versions = [getattr(x, "_version", 0) for x in arguments]
                count = len(self._call(*arguments))
                written = {
                    i for i, x in enumerate(arguments) if getattr(x, "_version", 0) != versions[i]
                }
                if count < len(self.outputs) and not written:
                    names = ", ".join(output.name for output in self.outputs[count:])
                    self.remarks.append(f"not judged, as the reference does not return it: {names}")
                return count, written
        return len(self.outputs), set()

    def _listed(self, result: Any) -> list[Any]:
        if isinstance(result, dict):
            return [result[output.name] for output in self.outputs if output.name in result]
        return (
            []
            if result is None
            else list(result)
            if isinstance(result, (tuple, list))
            else [result]
        )

    def _call(self, *arguments: Any) -> tuple[Any, ...]:
        """The reference's results, in the types that the definition gives them."""
        if self.keywords is None:
            result = self.function(*arguments[: len(parameter_names(self.function)) or None])
        else:
            named = {slot.name: value for slot, value in zip(self.slots, arguments)}
            result = self.function(**{name: named[name] for name in self.keywords})
        results = self._listed(result)
        for position, (output, value) in enumerate(zip(self.outputs, results)):
            if isinstance(value, torch.Tensor) and output.dtype and output.dtype.itemsize > 1:
                results[position] = value.to(output.dtype)
        return tuple(results)

    def inputs(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[Any]:
        return self.maker.make({**self.held, **sizes})

    def reference(self, dtype: torch.dtype, sizes: Sizes) -> Callable[..., Any]:
        return self._call

    def load_kernel(self, path: Path, name: str | None) -> tuple[Any, ModuleType | None]:
        is_solution = path.suffix.lower() == ".json"
        return load_solution(path, name) if is_solution else super().load_kernel(path, name)

    def kernel(
        self,
        found: Any,
        module: ModuleType | None,
        dtype: torch.dtype,
        sizes: Sizes,
        device: torch.device,
    ) -> Callable[..., Any]:
        function = built(found, dtype, device)
        taken = len(parameter_names(function))
        places = [self._place_of(output) for output in self.outputs]

        def call(*given: Any) -> tuple[Any, ...]:
            arguments = list(given)
            for place in places:
                # The kernel may write what the reference returns; it gets a copy to write to.
                if place is not None and place not in self.written and given[place] is not None:
                    arguments[place] = given[place].clone()
            destinations = []
            if taken == len(self.slots) + len(self.outputs) and _requires_all(function):
                axes = {**self.axes.constants, **sizes, **bound_axes(self.slots, given)}
                destinations = [self._destination(output, axes, device) for output in self.outputs]
            results = self._listed(function(*arguments[: taken or None], *destinations))
            in_place = [arguments[place] for place in places if place is not None]
            return tuple((destinations or results or in_place)[: self.returned])

        return call

    def _destination(
        self, output: Slot, axes: dict[str, Any], device: torch.device
    ) -> torch.Tensor:
        if "workload" in axes:
            axes = {**self.workloads[axes["workload"] - 1].axes, **axes}
        shape = output.shape({**self.axes.resolved({**self.held, **axes}), **axes})
        return torch.empty(shape, dtype=output.dtype, device=device)

    def _place_of(self, output: Slot) -> int | None:
        """Of the argument that holds an output. FlashInfer calls the first `input`."""
        names = [slot.name for slot in self.slots]
        return (
            names.index(output.param)
            if output.param in names
            else 0
            if output.param == "input"
            else None
        )

    def argument_names(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[str]:
        return [slot.name for slot in self.slots]

    def output_names(self) -> Sequence[str]:
        return [output.name for output in self.outputs[: self.returned]]


def _requires_all(function: Callable[..., Any]) -> bool:
    """Whether no positional parameter has a default, which would make it an option of its own."""
    parameters = inspect.signature(function).parameters
    return all(
        parameters[name].default is inspect.Parameter.empty
        for name in parameter_names(function)
        if name in parameters
    )


def _entry_point(source: str) -> str:
    """`run`, or in FlashInfer's own files the function that comes last."""
    names = [node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    return "run" if "run" in names or not names else names[-1]
