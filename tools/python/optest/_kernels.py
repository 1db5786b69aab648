"""Calls a module's functions as kernels. A function's signature says what it supports."""

from __future__ import annotations

import contextlib
import inspect
import os
import time
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from ._protocol import Message, Reply, explain
from ._tensors import Host, TorchDevice, attribute_value

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
IDLE_SECONDS = 200e-6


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
                raise Reply(
                    "invalid", f"{self.name} needs a parameter {name}, which has no default"
                )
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
        if message["in_place"]:
            if "out" not in self.named or not getattr(self.function, "in_place", False):
                raise Reply("unsupported", "the kernel does not take `out` with in_place = True")
            keywords["out"] = positional[0]
        elif "out" in self.named:
            keywords["out"] = tensor_of(message.get("output", {}))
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
            variadic = bool(message["inputs"]) and message["inputs"][0]["name"] == "x0"
            status = "unsupported" if variadic else "invalid"
            raise Reply(status, f"{problem}; the operator has {offered}") from None
        return positional + tensors, keywords


class Invocation:
    """One call with its arguments in place, which can be made again to time it."""

    def __init__(self, kernel: Kernel, device: Host, message: Message) -> None:
        self.function, self.device = kernel.function, device
        self.positional, self.keywords = kernel.arguments(message, device.tensor)
        # So that a kernel without inputs makes its tensors on the device too.
        self.place = contextlib.nullcontext() if message["inputs"] else device.placement()
        # A call in place overwrites its input, so each repeat starts from a copy.
        overwrites = "keep" in message and message["in_place"]
        self.restore = device.snapshot(message["output"]) if overwrites else lambda: None
        self.other_threads_seconds = seconds_of_other_threads() if "keep" in message else 0.0

    def run(self) -> tuple[Any, float]:
        """What the kernel returned, and the seconds that it took."""
        function, wait, clock = self.function, self.device.wait, time.perf_counter
        try:
            with self.place:
                wait()
                start = clock()
                result = function(*self.positional, **self.keywords)
                wait()
                return result, clock() - start
        except NotImplementedError as error:
            raise Reply(
                "unsupported", str(error) or "the kernel raised NotImplementedError"
            ) from None
        except BaseException as error:
            status = (
                "raised"
                if isinstance(error, Exception) and not isinstance(error, MemoryError)
                else "failed"
            )
            raise Reply(status, explain(error)) from None

    def again(self, calls: int, core: int) -> list[float]:
        # A kernel's own threads may be waiting on that core, so only one without any is moved.
        earlier, self.other_threads_seconds = self.other_threads_seconds, seconds_of_other_threads()
        if self.other_threads_seconds - earlier < IDLE_SECONDS:
            start_out_on(core)
        times = []
        for _ in range(calls):
            self.restore()
            times.append(self.run()[1])
        return times


def seconds_of_other_threads() -> float:
    return -time.thread_time() + time.process_time()


def start_out_on(core: int) -> None:
    """Moves this thread to that core, and leaves it free to move on."""
    allowed = os.sched_getaffinity(0)
    if core in allowed:
        os.sched_setaffinity(0, {core})
        os.sched_setaffinity(0, allowed)


class Kernels:
    def __init__(
        self, namespace: Mapping[str, Any], origin: str, device: str | None, index: int
    ) -> None:
        self.namespace, self.origin = namespace, origin
        self.device = Host() if device is None else TorchDevice(str(device), index)
        self.kernels: dict[tuple[str, int], Kernel] = {}
        self.kept: Invocation | None = None

    def kernel(self, message: Message) -> Kernel:
        function = self.namespace.get(message["op"])
        if not callable(function):
            raise Reply("unsupported", f"{self.origin} defines no {message['op']}")
        key = message["op"], len(message["inputs"])
        if key not in self.kernels:
            self.kernels[key] = Kernel(function, message)
        return self.kernels[key]

    def answer(self, message: Message) -> Message:
        if "again" in message and self.kept is not None:
            return {"times": self.kept.again(message["again"], message["core"])}
        self.kept = None
        kernel, device = self.kernel(message), self.device
        if "query" in message:
            kernel.arguments(message, self.device.placeholder)
            return {}
        device.begin(message)
        invocation = Invocation(kernel, device, message)
        result, seconds = invocation.run()
        if "keep" in message:
            self.kept = invocation
            return {"off_host": not device.is_host()}
        device.end()
        fills_out = "out" in kernel.named
        if not fills_out and not message["illegal"]:
            device.store(result, message["output"])
        return {"seconds": seconds, "wrote_output": fills_out}
