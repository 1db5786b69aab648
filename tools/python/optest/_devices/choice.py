"""Finds the PyTorch device that the flags ask for, and makes it the current one."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any

from .._protocol import Reply

ACCELERATORS = ("cuda", "npu", "xpu", "mlu")


def select_device(name: str, index: int = -1, local_rank: int = -1) -> Any:
    """An index in the name wins over `index`, and that over the rank; -1 is none.

    Triton and most extensions launch on the current device, wherever their tensors are.
    """
    import torch

    if name.startswith("npu"):
        importlib.import_module("torch_npu")
    runtime: Any = getattr(torch, name.partition(":")[0], None)
    count = runtime.device_count() if name != "cpu" and hasattr(runtime, "device_count") else 0
    if index < 0 <= local_rank and count > 0:
        # A launcher may show each task only its own device.
        index = local_rank % count
    if ":" not in name and index >= 0:
        name = f"{name}:{index}"
    try:
        device = torch.device(name)
        if ":" in name and count > 0 and hasattr(runtime, "set_device"):
            runtime.set_device(device)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        raise Reply("invalid", f"PyTorch can't use the device {name}: {reason}") from None
    return device


def started_runtimes() -> dict[str, Any]:
    """Such as torch.cuda, once this process has used it."""
    torch = sys.modules.get("torch")
    found: dict[str, Any] = {kind: getattr(torch, kind, None) for kind in ACCELERATORS}
    return {k: r for k, r in found.items() if hasattr(r, "is_initialized") and r.is_initialized()}


@contextlib.contextmanager
def current_devices_kept() -> Iterator[None]:
    before = {kind: runtime.current_device() for kind, runtime in started_runtimes().items()}
    try:
        yield
    finally:
        for kind, runtime in started_runtimes().items():
            with contextlib.suppress(RuntimeError):  # It may have faulted.
                runtime.set_device(before.get(kind, 0))
