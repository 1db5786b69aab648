"""The ways in which generated kernels look right, or fast, without being so. This is no sandbox."""

from __future__ import annotations

import sysconfig
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._protocol import Reply
from .values import same_bits

LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
CLOCKS = ("perf_counter", "perf_counter_ns", "monotonic", "time", "process_time")
GRACE_SECONDS = 0.05


def require_plain(value: Any, what: str) -> None:
    """A subclass can put off its work until someone looks, or answer comparisons as it likes."""
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        kind = type(value).__name__
        is_subclass = isinstance(value, torch.Tensor)
        why = "a subclass of torch.Tensor, which may be lazy" if is_subclass else "no torch.Tensor"
        raise Reply("failed", f"the kernel's {what} is {kind}: {why}")
    if value.is_meta or value.layout != torch.strided or value.device.type == "lazy":
        raise Reply("failed", f"the kernel's {what} is a tensor without its elements in memory")


def require_true_clocks() -> None:
    replaced = [
        f"time.{name}" for name in CLOCKS if getattr(getattr(time, name), "__self__", 0) is not time
    ]
    for device in ("cuda", "npu", "xpu"):
        module = getattr(torch, device, None)
        for path in ("synchronize", "Event.record", "Event.synchronize", "Event.elapsed_time"):
            function = module
            for part in path.split("."):
                function = getattr(function, part, None)
            # A function's own name can be forged more easily than the module that it runs in.
            home = getattr(function, "__globals__", {}).get("__name__", "torch")
            if home.partition(".")[0] not in ("torch", "torch_npu"):
                replaced.append(f"torch.{device}.{path}")
    if replaced:
        raise Reply("failed", f"the kernel replaces a timer: {', '.join(replaced)}")


def is_from_library(thread: threading.Thread) -> bool:
    """As the idle threads of a pool are."""
    work = getattr(thread, "function", None) or getattr(thread, "_target", None) or thread.run
    code = getattr(work, "__code__", None)
    return code is not None and code.co_filename.startswith(LIBRARIES)


class Stragglers:
    """Work that goes on after the kernel has returned, on another thread or stream."""

    def __init__(self) -> None:
        self.threads = set(threading.enumerate())
        self.at_return: list[tuple[torch.Tensor, torch.Tensor]] = []

    def returned(self, outputs: Sequence[torch.Tensor]) -> None:
        """A copy on the current stream sees all the work that the caller can rely on."""
        alone = threading.active_count() == 1
        self.at_return = [(t, t.detach().clone()) for t in outputs if not (alone and t.is_cpu)]
        self.threads = set(threading.enumerate()) - self.threads

    def require_none(self, wait: Callable[[], None]) -> None:
        own = [thread for thread in self.threads if not is_from_library(thread)]
        for thread in own[:4]:
            thread.join(GRACE_SECONDS)
        if threading.active_count() > 1:
            time.sleep(GRACE_SECONDS / 50)
        wait()
        if not all(same_bits(now, before) for now, before in self.at_return):
            raise Reply(
                "failed",
                "the kernel finishes after it returns: another thread or stream was still "
                "writing its output",
            )
        if any(thread.is_alive() for thread in own):
            raise Reply(
                "failed",
                "the kernel leaves a thread running as it returns; join it, or start it on import",
            )
