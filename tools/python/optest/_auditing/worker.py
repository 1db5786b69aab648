"""Answers the messages of framework/audit/aten_tracer.h."""

from __future__ import annotations

import gc
import json

import torch

from .._protocol import Message
from .._tensors import TorchDevice
from .._tracing import Contract
from .aten import Arguments, pure_operator
from .limits import SLICE, limits_of_operator


class AtenTracer:
    def __init__(self) -> None:
        self.arena = TorchDevice("cpu", -1)
        self.outgoing: list[torch.Tensor] = []
        gc.freeze()  # or each collection walks all of PyTorch's objects

    def answer(self, message: Message) -> Message:
        self.arena.begin(message)
        if message["task"] == "fetch":
            for spec in message["tensors"]:
                self.arena.tensor(spec).copy_(self.outgoing.pop(0))
            return {}
        op = pure_operator(message["op"])
        # The tracer copies whole storages, which in the arena have guards.
        tensors = {spec["name"]: self.arena.tensor(spec).clone() for spec in message["inputs"]}
        contract = Contract(**json.loads(message["contract"]))
        arguments = Arguments(tensors, json.loads(message["attributes"]))
        with torch.no_grad():
            limits = limits_of_operator(op, arguments, contract)
        if any(tensor.numel() > SLICE // 8 for tensor in tensors.values()):
            gc.collect()
        self.outgoing = [array for _, array in limits.arrays()]
        return limits.describe(list(tensors))
