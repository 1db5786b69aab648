"""Answers calls with the functions of a module."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._binding import Kernel
from ._free_memory import poison_free_memory
from ._invocation import Invocation
from ._operators import Operator
from ._outputs import fresh_outputs, store_results
from ._protocol import Message, Reply
from ._tensors import Host, TorchDevice


class Kernels:
    def __init__(
        self, namespace: Mapping[str, Any], origin: str, device: str | None, greeting: Message
    ) -> None:
        self.namespace, self.origin = namespace, origin
        choice = greeting["device"], greeting["local_rank"]
        self.device = Host() if device is None else TorchDevice(str(device), *choice)
        self.kernels: dict[tuple[str, int], Kernel] = {}
        self.kept: Invocation | None = None

    def kernel(self, message: Message) -> Kernel:
        function = self.namespace.get(message["op"])
        if not callable(function):
            raise Reply("unsupported", f"{self.origin} defines no {message['op']}")
        if isinstance(function, Operator):
            problem = f"{message['op']} is the operator's reference, and no kernel to test"
            raise Reply("invalid", f"{self.origin}: {problem}")
        key = message["op"], len(message["inputs"])
        if key not in self.kernels:
            self.kernels[key] = Kernel(function, message)
        return self.kernels[key]

    def answer(self, message: Message) -> Message:
        if "again" in message and self.kept is not None:
            return {"times": self.kept.again(message["again"], message["core"])}
        self.kept = None
        if "call" in message and isinstance(self.device, TorchDevice):
            from ._auditing.replay import replay

            replayed, answer = replay(message, self.device)
            self.kept = replayed if "keep" in message else None
            return answer
        kernel, device = self.kernel(message), self.device
        if "query" in message:
            kernel.arguments(message, self.device.placeholder)
            return {}
        device.begin(message)
        invocation = Invocation(kernel, device, message)
        fills_out = "out" in kernel.named
        if not fills_out:
            poison_free_memory(message, device)
        result, seconds = invocation.run()
        if "keep" in message:
            self.kept = invocation
            return invocation.method()
        device.end()
        reply: Message = {"seconds": seconds, "wrote_output": fills_out}
        if not fills_out and not message["illegal"]:
            reply["omitted"] = store_results(result, message, device.store)
        ignored = result is not None and not invocation.was_given(result)
        # These are shown only if the case fails.
        if ignored and not fresh_outputs(message):
            reply["message"] = "the kernel must write its argument; what it returns is ignored"
        elif ignored and fills_out:
            reply["message"] = "a kernel that names `out` must fill it; what it returns is ignored"
        return reply
