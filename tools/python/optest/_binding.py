"""Fits a call to a kernel's parameters. A function's signature says what it supports."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from ._outputs import out_argument
from ._protocol import Message, Reply
from ._tensors import attribute_value

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def misfit(problem: str) -> Reply:
    """The function may have the operator's name by chance; the program decides."""
    reply = Reply("invalid", problem)
    reply.message["misfit"] = True
    return reply


class Kernel:
    """A function, and how one operator's inputs and attributes reach its parameters."""

    def __init__(self, function: Callable[..., Any], message: Message) -> None:
        self.function, self.name = function, message["op"]
        try:
            self.signature: inspect.Signature | None = inspect.signature(function)
        except (TypeError, ValueError):  # A built-in without one is given the tensors alone.
            self.signature = None
        parameters = self.signature.parameters.values() if self.signature else ()
        self.named = {p.name: p for p in parameters if p.kind not in VARIADIC}

        # An optional input goes to its own name, or else to the next place that is free for it.
        taken = {"out", *(entry["name"] for entry in message["attributes"] + message["inputs"])}
        optional = [spec["name"] for spec in message["inputs"] if spec["optional"]]
        places = [p for p in self.named.values() if p.kind in POSITIONAL]
        places = places[len(message["inputs"]) - len(optional) :]
        self.optional = {name: name for name in optional if name in self.named}
        for name, place in zip(optional, places):
            if place.name not in taken and (place.default is None or place.default is place.empty):
                self.optional.setdefault(name, place.name)

    def arguments(
        self, message: Message, tensor_of: Callable[[Message], Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        positional, keywords = [], {}
        for attribute in message["attributes"]:
            name = attribute["name"]
            if name in self.named:
                keywords[name] = attribute_value(attribute["value"])
            elif attribute["standing"] == "required":
                raise misfit(f"{self.name} needs a parameter {name}, which has no default")
            elif attribute["standing"] == "changed":
                raise Reply("unsupported", f"the kernel has no parameter {name}")
        for spec in message["inputs"]:
            tensor = tensor_of(spec) if "shape" in spec else None
            if not spec["optional"]:
                positional.append(tensor)
            elif spec["name"] in self.optional:
                keywords[self.optional[spec["name"]]] = tensor
            elif tensor is not None:
                raise Reply("unsupported", f"the kernel has no parameter {spec['name']}")
        takes_out = "out" in self.named
        if message["in_place"] and not (takes_out and getattr(self.function, "in_place", False)):
            raise Reply("unsupported", "the kernel does not take `out` with in_place = True")
        if takes_out:
            keywords["out"] = out_argument(message, tensor_of, next(iter(positional), None))
        return self.fit(positional, keywords, message)

    def fit(
        self, tensors: list[Any], keywords: dict[str, Any], message: Message
    ) -> tuple[list[Any], dict[str, Any]]:
        """Passes by position what stands between the tensors, or can't be passed by name."""
        if self.signature is None:
            return tensors, keywords
        positional = []
        for parameter in self.named.values():
            if parameter.kind not in POSITIONAL:
                break
            if parameter.name in keywords and (tensors or parameter.kind is POSITIONAL[0]):
                positional.append(keywords.pop(parameter.name))
            elif tensors:
                positional.append(tensors.pop(0))
            else:
                break
        try:
            self.signature.bind(*positional, *tensors, **keywords)
        except TypeError as error:
            offered = ", ".join(
                entry["name"] for entry in message["inputs"] + message["attributes"]
            )
            problem = f"{self.name}{self.signature} can't take this call: {error}"
            variadic = any(entry["variadic"] for entry in message["inputs"])
            problem += f"; the operator has {offered}"
            raise (Reply("unsupported", problem) if variadic else misfit(problem)) from None
        return positional + tensors, keywords
