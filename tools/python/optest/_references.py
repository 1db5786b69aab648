"""Serves the shapes, references and baselines of operators that are defined in Python."""

from __future__ import annotations

import inspect
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from ._noise import derive_slack
from ._operators import Function, Operator
from ._protocol import Message, Reply, explain
from ._tensors import Array, Host, attribute_value


def describe(op: Operator) -> Message:
    inputs, attributes = [], []
    for name, parameter in inspect.signature(op.reference).parameters.items():
        default = parameter.default
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and default in (parameter.empty, None):
            inputs.append({"name": name, "optional": default is None})
        elif type(default) in (bool, int, float, str, tuple):
            text = ",".join(map(str, default)) if isinstance(default, tuple) else str(default)
            text = text if isinstance(default, str) else text.lower()
            attributes.append({"name": name, "type": type(default).__name__, "default": text})
        else:
            problem = "is no input, so needs a bool, number, string or tuple as its default"
            raise Reply("invalid", f"{op.name}: the parameter {name} {problem}")
    if not inputs or inputs[0]["optional"]:
        raise Reply("invalid", f"{op.name} needs an input")
    return {"name": op.name, "inputs": inputs, "attributes": attributes}


def evaluate(function: Function, message: Message, tensors: list[Array]) -> Array:
    """`tensors` are the inputs that are present. Optional ones go by name."""
    present = [spec for spec in message["inputs"] if "dtype" in spec]
    required = [x for spec, x in zip(present, tensors) if not spec["optional"]]
    named: dict[str, Any] = {
        spec["name"]: x for spec, x in zip(present, tensors) if spec["optional"]
    }
    named.update(
        {entry["name"]: attribute_value(entry["value"]) for entry in message["attributes"]}
    )
    result = function(*required, **named)
    if isinstance(result, tuple):
        raise beyond_this_kind("several outputs")
    return np.asarray(result)


def beyond_this_kind(what: str) -> Reply:
    return Reply(
        "invalid",
        f"it returns {what}, but an optest.operator has one output, of its inputs' type; "
        "write it in PyTorch, and use `check --reference`",
    )


def in_float64(values: Array) -> Array:
    if values.dtype != np.float64:
        raise beyond_this_kind(f"{values.dtype} for float64 inputs")
    return values


class References:
    def __init__(self, module: ModuleType) -> None:
        self.operators = {op.name: op for op in vars(module).values() if isinstance(op, Operator)}
        self.host = Host()
        if not self.operators:
            raise Reply("invalid", f"{module.__file__} defines no operator with optest.operator")

    def describe(self) -> list[Message]:
        return [describe(op) for op in self.operators.values()]

    def answer(self, message: Message) -> Message:
        try:
            with np.errstate(all="ignore"):
                return self.compute(self.operators[message["op"]], message)
        except Reply:
            raise
        except Exception as error:
            raise Reply("raised", explain(error)) from None

    def compute(self, op: Operator, message: Message) -> Message:
        reference = partial(evaluate, op.reference, message)
        baseline = partial(evaluate, op.baseline, message)
        present = [spec for spec in message["inputs"] if "dtype" in spec]
        if message["task"] == "shape":
            ones = [np.broadcast_to(1.0, spec["shape"]) for spec in present]
            return {"shape": in_float64(reference(ones)).shape}

        self.host.begin(message)
        inputs = [self.host.tensor(spec) for spec in present]
        output = self.host.tensor(message["output"])
        if message["task"] == "baseline":
            output[...] = baseline(inputs)
            return {}
        values = in_float64(reference([x.astype(np.float64) for x in inputs]))
        output[...] = values
        self.host.tensor(message["slack"])[...] = derive_slack(reference, baseline, inputs, values)
        return {}
