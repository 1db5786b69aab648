"""Makes one call of a kernel, and repeats it to time it."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any, Protocol

from ._devices.clocks import EventClock, HostClock, cache_clearer, clock_for
from ._outputs import overwritten_inputs
from ._protocol import Message, Reply, explain
from ._tensors import Host

IDLE_SECONDS = 200e-6


class Kernel(Protocol):
    @property
    def function(self) -> Callable[..., Any]: ...

    def arguments(
        self, message: Message, tensor_of: Callable[[Message], Any], /
    ) -> tuple[list[Any], dict[str, Any]]: ...


class Invocation:
    """One call with its arguments in place, which can be made again to time it."""

    def __init__(self, kernel: Kernel, device: Host, message: Message) -> None:
        self.function, self.device = kernel.function, device
        self.positional, self.keywords = kernel.arguments(message, device.tensor)
        # So that a kernel without inputs makes its tensors on the device too.
        self.place = contextlib.nullcontext() if message["inputs"] else device.placement()
        self.clock = clock_for(device) if "keep" in message else HostClock(device)
        # Each repeat must find the inputs that the kernel overwrites as they were.
        overwritten = overwritten_inputs(message) if "keep" in message else []
        self.preparations = [device.snapshot(spec) for spec in overwritten]
        self.cold_caches = bool(message.get("cold_caches"))
        if self.cold_caches:
            self.preparations.append(cache_clearer(device))
        self.other_threads_seconds = seconds_of_other_threads() if "keep" in message else 0.0

    def method(self) -> Message:
        """How it will be timed: the reply to `keep`."""
        return {
            "off_host": not self.device.is_host(),
            "device_clock": isinstance(self.clock, EventClock),
            "cold_caches": self.cold_caches,
        }

    def was_given(self, value: Any) -> bool:
        return any(value is argument for argument in [*self.positional, *self.keywords.values()])

    def run(self) -> tuple[Any, float]:
        """What the kernel returned, and the seconds that it took."""
        try:
            with self.place:
                return self.clock.time(self.function, self.positional, self.keywords)
        except NotImplementedError as error:
            raise Reply(
                "unsupported", str(error) or "the kernel raised NotImplementedError"
            ) from None
        except BaseException as error:
            reply = Reply("raised" if may_be_a_refusal(error) else "failed", explain(error))
            # The process may be left short of memory, or with a library half set up.
            reply.message.update(restart=isinstance(error, MemoryError))
            raise reply from None

    def again(self, calls: int, core: int) -> list[float]:
        # A kernel's own threads may be waiting on that core, so only one without any is moved.
        earlier, self.other_threads_seconds = self.other_threads_seconds, seconds_of_other_threads()
        if self.other_threads_seconds - earlier < IDLE_SECONDS:
            start_out_on(core)
        times = []
        for _ in range(calls):
            for prepare in self.preparations:
                prepare()
            times.append(self.run()[1])
        return times


def may_be_a_refusal(error: BaseException) -> bool:
    """False for what no argument can cause, such as a misspelt name."""
    if isinstance(error, AttributeError):
        return not str(error).startswith("module ")
    slips = (NameError, ImportError, SyntaxError, RecursionError, MemoryError)
    return isinstance(error, Exception) and not isinstance(error, slips)


def seconds_of_other_threads() -> float:
    return -time.thread_time() + time.process_time()


def start_out_on(core: int) -> None:
    """Moves this thread to that core, and leaves it free to move on."""
    allowed = os.sched_getaffinity(0)
    if core in allowed:
        os.sched_setaffinity(0, {core})
        os.sched_setaffinity(0, allowed)
