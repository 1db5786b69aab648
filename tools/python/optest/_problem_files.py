"""Loads the problem that --reference and --inputs name."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from . import _problems
from ._examples import ExampleProblem
from ._problem import Problem, Size, Sizes, Value, built, find, load_once
from ._protocol import Reply

CPU = torch.device("cpu")


class PlainProblem(Problem):
    """A reference, and a function `inputs(dtype, SIZE=USUAL, ...)`."""

    def __init__(self, name: str, reference: Any, inputs: Callable[..., Any]) -> None:
        self.name, self.found, self.function = name, reference, inputs
        # The objects that a tuple lists, such as a torch.dtype, by the plain value that names each.
        self.choices: dict[str, dict[Value, Any]] = {}
        self.built: dict[torch.dtype, Callable[..., Any]] = {}
        parameters = list(inspect.signature(inputs).parameters.values())
        if not parameters or isinstance(parameters[0].default, (int, tuple)):
            raise Reply("invalid", "`inputs` must take a torch.dtype first: inputs(dtype, rows=8)")
        self.sizes = [size for each in parameters[1:] if (size := self.size_of(each))]

    def size_of(self, parameter: inspect.Parameter) -> Size | None:
        name, default = parameter.name, parameter.default
        if default is parameter.empty:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                return None
            remedy = f"give it a usual value, as in {name}=8, or its only ones, {name}=(64, 128)"
            raise Reply("invalid", f"the parameter {name} of `inputs` has no default; {remedy}")
        if type(default) is int:
            return Size(name, default)
        if not isinstance(default, tuple):
            return None
        if not default:
            raise Reply("invalid", f"the parameter {name} of `inputs` lists no values")
        choices = self.choices[name] = {}
        for position, value in enumerate(default):
            label = label_of(value)
            choices[f"{label}#{position}" if label in choices else label] = value
        return Size(name, next(iter(choices)), tuple(choices))

    def inputs(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[Any]:
        values = {
            name: self.choices.get(name, {}).get(value, value) for name, value in sizes.items()
        }
        arguments = self.function(dtype, **values)
        if isinstance(arguments, torch.Tensor):
            return (arguments,)
        if not isinstance(arguments, (tuple, list)):
            kind = type(arguments).__name__
            raise Reply("invalid", f"`inputs` must return a tuple of arguments, and not {kind}")
        return arguments

    def reference(self, dtype: torch.dtype, sizes: Sizes) -> Callable[..., Any]:
        if dtype not in self.built:
            self.built[dtype] = built(self.found, dtype, CPU)
        return self.built[dtype]


def label_of(value: Any) -> Value:
    if value is None or isinstance(value, (int, float, str)):
        return value
    text = str(getattr(value, "__name__", value)).replace("torch.", "").replace(" ", "")
    return type(value).__name__ if "0x" in text or len(text) > 40 else text.replace(",", "x")


def split_name(text: str) -> tuple[Path, str | None]:
    """Of FILE[:NAME]."""
    file, _, name = text.rpartition(":")
    named = file and re.fullmatch(r"[\w.]+", name) and not Path(text).exists()
    path = Path(file if named else text)
    if not path.exists():
        raise Reply("invalid", f"can't read {path}: no such file")
    return path, name if named else None


def problem_of(name: str, reference: Any, inputs: Any) -> Problem:
    if not callable(reference):
        raise Reply("invalid", f"the reference is {type(reference).__name__}, and no function")
    if isinstance(inputs, (tuple, list, torch.Tensor)):
        return ExampleProblem(name, reference, inputs)
    if not callable(inputs):
        wanted = "a function inputs(dtype, SIZE=USUAL, ...), or a tuple of example arguments"
        raise Reply("invalid", f"`inputs` is {type(inputs).__name__}; it must be {wanted}")
    return PlainProblem(name, reference, inputs)


def load_problem(reference: str, inputs: str | None, workloads: str | None) -> Problem:
    path, name = split_name(reference)
    module = load_once(path) if path.suffix == ".py" else None
    formatted = _problems.load(path, name, Path(workloads) if workloads else None, module)
    if formatted is not None:
        if inputs is not None:
            raise Reply("invalid", f"{path} has inputs of its own, so --inputs does not apply")
        return formatted
    if module is None:
        raise Reply("invalid", f"{path} is no Python file, nor a problem of a known format")
    found = find(module, name or "reference", "--reference")
    own_name = path.stem if name in (None, "reference") else str(name)
    problem = problem_of(own_name, found, find_inputs(module, path, inputs))
    problem.files = [str(split_name(inputs)[0])] if inputs else []
    return problem


def find_inputs(module: ModuleType, module_path: Path, inputs: str | None) -> Any:
    path, name = split_name(inputs) if inputs else (module_path, None)
    holder = module if path.samefile(module_path) else load_once(path)
    return find(holder, name or "inputs", "--inputs")
