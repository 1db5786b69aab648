"""Stands between run-op-test and a worker's kernels, and reports on their device."""

from __future__ import annotations

import itertools
import sys
import warnings
from typing import Any, Protocol

from .._protocol import Message, Reply, explain
from .._tensors import Host, TorchDevice
from .choice import started_runtimes
from .facts import describe

PROBES = itertools.count(1)


class Worker(Protocol):
    @property
    def device(self) -> Host | None: ...

    def answer(self, message: Message) -> Message: ...


class Monitor:
    """Adds the device's description to replies, and turns a fault of the device into a crash."""

    # Only a process that can't be replaced, as optest.check's, outlives a fault.
    process_has_faulted = False

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.described: Message = {}
        # run-op-test reads this warning of torch_npu's, which the user's module may have silenced.
        warnings.filterwarnings("always", ".*will fall back to run on the CPU")

    def news(self) -> Message:
        """A kernel may import a library or change a setting in any call."""
        device = self.worker.device
        before = self.described
        self.described = describe(device.device if isinstance(device, TorchDevice) else None)
        return {} if self.described == before else {"device": self.described}

    def answer(self, message: Message) -> Message:
        if "query" in message:
            return self.worker.answer(message)
        try:
            reply = self.worker.answer(message)
        except Exception as error:
            self.require_sound(
                error.message["message"] if isinstance(error, Reply) else explain(error)
            )
            raise
        if "again" in message:
            return reply
        # The kernel may have caught the exception itself.
        self.require_sound("")
        return {**reply, **self.news()}

    def require_sound(self, raised: str) -> None:
        device = self.worker.device
        # A kernel that is handed host memory may use an accelerator by itself.
        own = [device.device] if isinstance(device, TorchDevice) and not device.is_host() else []
        for place in own or started_runtimes():
            if fault := find_fault(place):
                Monitor.process_has_faulted = True
                reply = Reply("crashed", f"the device faulted: {fault}\n{raised}".rstrip())
                reply.message.update(restart=True)
                raise reply from None


def find_fault(device: Any) -> str:
    """After a fault CUDA fails every call, whereas torch_npu drops later operators in silence."""
    torch = sys.modules["torch"]
    # A new number each time, so that memory which was left as it is can't hold the answer.
    number = next(PROBES) % 2**20
    try:
        given = torch.tensor([number], dtype=torch.float32, device="cpu").to(device)
        doubled = (given + given).tolist()
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return "" if doubled == [2 * number] else "it no longer runs operators"


def skip_after_fault(message: Message) -> Message:
    if "query" in message:
        return {}
    raise Reply(
        "unsupported",
        "the device faulted earlier in this process; `run-op-test check` goes on in a new one",
    )
