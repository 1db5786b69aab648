"""Runs the ATen call of a saved case, for the backend torch:DEVICE."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._checking.values import as_stored
from .._invocation import Invocation
from .._protocol import Message
from .._tensors import TorchDevice
from . import aten


class AtenKernel:
    """framework/audit/aten_tracer.cc writes the description in the message's `call`."""

    def __init__(self, message: Message, device: torch.device) -> None:
        self.description, self.device = json.loads(message["call"]), device
        self.op = aten.pure_operator(self.description["op"])
        self.function: Callable[..., Any] = self.run

    def arguments(
        self, message: Message, tensor_of: Callable[[Message], Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        named = zip(self.description["inputs"], message["inputs"])
        tensors = {name: tensor_of(spec) for name, spec in named if name}
        # A built-in operator leaves its inputs alone, though the ATen form of it may work in place.
        self.in_place = self.description["built_in"] and "self" in aten.written_arguments(self.op)
        if self.in_place:
            x = tensors["self"]
            tensors["self"] = x.new_empty_strided(x.shape, x.stride()).copy_(x)
        named_values = aten.Arguments(tensors, self.description["attributes"])
        return [named_values.keywords(self.op, self.device)], {}

    def run(self, named: dict[str, Any]) -> Any:
        return aten.call(self.op, named)

    def outputs(self, returned: Any, message: Message) -> list[Tensor | None]:
        """In the message's order; None for a written argument, and for one that is not given."""
        results = aten.results_of(self.op, returned)
        if self.description["built_in"]:
            return [returned] if self.in_place else list(results.values())
        return [results.get(spec["name"]) for spec in message["outputs"]]


def replay(message: Message, device: TorchDevice) -> tuple[Invocation, Message]:
    device.begin(message)
    kernel = AtenKernel(message, device.device)
    invocation = Invocation(kernel, device, message)
    returned, seconds = invocation.run()
    if "keep" in message:
        return invocation, invocation.method()
    device.end()
    omitted = []
    for index, (spec, value) in enumerate(
        zip(message["outputs"], kernel.outputs(returned, message))
    ):
        if "writes" in spec:
            continue
        stored = value if value is None else as_stored(value)
        wanted = spec["shape"], getattr(torch, spec["dtype"])
        # Devices differ in what they keep for the backward pass.
        if spec["optional"] and (stored is None or (list(stored.shape), stored.dtype) != wanted):
            omitted.append(index)
        else:
            device.store(stored, spec)
    return invocation, {"seconds": seconds, "omitted": omitted}
