"""Times calls by the host's clock, or by events on the device."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .._tensors import Host, TorchDevice

# Larger than any cache so far, and what Triton's do_bench writes.
FILLER_BYTES = 256 << 20
LINE_BYTES = 64
# About a fifth of a millisecond, in which the host can queue a call's launches.
HEAD_START_CYCLES = 400_000

Action = Callable[[], object]
Function = Callable[..., Any]
Timed = tuple[Any, float]  # what the function returned, and its seconds


class HostClock:
    """From the call until the device has finished."""

    def __init__(self, device: Host) -> None:
        self.wait = device.wait

    def time(self, function: Function, positional: list[Any], keywords: dict[str, Any]) -> Timed:
        wait, clock = self.wait, time.perf_counter
        wait()
        start = clock()
        result = function(*positional, **keywords)
        wait()
        return result, clock() - start


class EventClock:
    """What the device spends between two events on the current stream."""

    def __init__(self, runtime: Any) -> None:
        self.runtime = runtime
        self.start, self.end = (runtime.Event(enable_timing=True) for _ in range(2))
        self.keep_busy = getattr(runtime, "_sleep", lambda cycles: None)

    def time(self, function: Function, positional: list[Any], keywords: dict[str, Any]) -> Timed:
        # An idle device would pass the first event at once, and then count its wait for the host.
        self.keep_busy(HEAD_START_CYCLES)
        self.start.record()
        result = function(*positional, **keywords)
        self.end.record()
        self.runtime.synchronize()
        return result, float(self.start.elapsed_time(self.end)) / 1000


def clock_for(device: Host) -> HostClock | EventClock:
    if isinstance(device, TorchDevice) and not device.is_host():
        runtime = getattr(device.torch, device.device.type, None)
        if hasattr(runtime, "Event"):
            return EventClock(runtime)
    return HostClock(device)


def cache_clearer(device: Host) -> Action:
    if isinstance(device, TorchDevice) and not device.is_host():
        torch = device.torch
        zero: Action = torch.empty(FILLER_BYTES // 4, dtype=torch.int32, device=device.device).zero_
        return zero
    # Each line is read and written, as a plain fill may bypass the host's caches.
    lines = np.zeros(FILLER_BYTES, np.uint8)[::LINE_BYTES]
    return lambda: np.add(lines, 1, out=lines)
