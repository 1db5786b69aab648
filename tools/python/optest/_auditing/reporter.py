"""Sends calls to run-op-test, each with its place and its tensors."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor

from .._checking.values import type_name
from .._protocol import Message, Reply
from .._tracing import Contract
from .aten import Arguments
from .limits import Function, limits_of_function
from .places import Place
from .stream import Snapshot, Stream


def inputs_text(tensors: Iterable[Tensor]) -> str:
    return ", ".join(f"{type_name(x.dtype)}[{'x'.join(map(str, x.shape))}]" for x in tensors)


@dataclass
class Call:
    op: str
    place: Place
    position: int  # among the model's arithmetic calls, from 1
    arguments: Arguments
    signature: int  # the same number for calls that differ only in their data

    def heading(self) -> Message:
        inputs = inputs_text(self.arguments.tensors.values())
        return {"op": self.op, "position": self.position, "inputs": inputs, **asdict(self.place)}


class Reporter:
    def __init__(self, stream: Stream, contracts: Mapping[str, str]) -> None:
        self.stream, self.contracts = stream, contracts

    def not_judged(self, op: str, reason: str) -> None:
        self.stream.send({"kind": "not_judged", "op": op, "reason": reason}, now=True)

    def note(self, text: str) -> None:
        self.stream.send({"kind": "note", "text": text})

    def repeat(self, call: Call) -> None:
        self.stream.send({"kind": "repeat", "op": call.op, "signature": call.signature})

    def arose(self, kind: str, call: Call) -> None:
        self.stream.send({"kind": kind, "call": call.heading()}, now=True)

    def begin(self, call: Call) -> list[Snapshot]:
        """Just before the operator runs, so that a crash can be put down to it."""
        inputs = [Snapshot.of(name, tensor) for name, tensor in call.arguments.tensors.items()]
        self.stream.send({"kind": "begin", "call": call.heading()}, now=True)
        return inputs

    def changed_input(self, call: Call, before: list[Snapshot], written: Iterable[str]) -> str:
        """The name of one that the operator may not write. It may share memory with one it does."""
        tensors = call.arguments.tensors
        shared = {tensors[name].untyped_storage().data_ptr() for name in written if name in tensors}
        for snapshot, (name, tensor) in zip(before, tensors.items()):
            # A recurrent layer's backward pass goes on using its forward pass's scratch memory.
            if name in ("workspace", "reserve"):
                continue
            if tensor.untyped_storage().data_ptr() not in shared and not np.array_equal(
                snapshot.bits, Snapshot.of(name, tensor).bits
            ):
                return name
        return ""

    def finish(
        self,
        call: Call,
        inputs: list[Snapshot],
        outputs: Mapping[str, Tensor],
        reference: Function | None = None,
        changed: str = "",
    ) -> None:
        """A `reference` is traced here, as it may be a closure that no other process has."""
        results = [Snapshot.of(name, tensor) for name, tensor in outputs.items()]
        record = {
            "kind": "call",
            "call": call.heading(),
            "signature": call.signature,
            "device": str(next(iter(outputs.values())).device),
            "attributes": call.arguments.attributes,
            "inputs": [each.spec for each in inputs],
            "outputs": [each.spec for each in results],
            "changed": changed,
        }
        arrays: list[Snapshot] = []
        if reference is not None:
            tensors = {each.spec["name"]: as_tensor(each) for each in inputs}
            types = [each.spec["dtype"] for each in [*inputs, *results]]
            text = next((self.contracts[t] for t in types if t in self.contracts), "{}")
            written = [name for name in outputs if name in tensors]
            try:
                with torch.random.fork_rng(devices=[]):
                    contract = Contract(**json.loads(text))
                    limits = limits_of_function(reference, tensors, contract, written)
            except Reply as reply:
                self.not_judged(call.op, f"its reference gives no limits: {reply}")
                return
            record["limits"] = limits.describe(list(tensors))
            arrays = [Snapshot.of(name, array) for name, array in limits.arrays()]
        self.stream.send(record, [*inputs, *results, *arrays], now=True)


def as_tensor(snapshot: Snapshot) -> Tensor:
    octets = torch.from_numpy(snapshot.bits.reshape(-1).view(np.uint8))
    dtype = getattr(torch, snapshot.spec["dtype"])
    shape = snapshot.spec["shape"]
    return octets.view(dtype).view(shape) if len(octets) else torch.empty(shape, dtype=dtype)
