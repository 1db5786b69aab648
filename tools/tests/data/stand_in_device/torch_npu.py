"""Stands in for torch_npu: two devices, whose tensors are really copies on the CPU.

A kernel tells it what to do through `torch.npu`: `fault`, `spend` and `fall_back`.
"""

import os
import sys
import types
import warnings

import torch
from torch.overrides import TorchFunctionMode

__version__ = "0.1"

npu = types.ModuleType("torch.npu")
npu.matmul = types.SimpleNamespace(allow_hf32=False)
npu.current = 0
npu.milliseconds = 0.0
npu.caches_are_cold = False
npu.broken = None
warned = set()


def exported(value):
    setattr(npu, value.__name__, value)
    return value


npu.is_available = npu.is_initialized = lambda: True
npu.device_count = lambda: int(os.environ.get("STAND_IN_COUNT", 2))
npu.current_device = lambda: npu.current
npu.get_device_name = lambda device: os.environ.get("STAND_IN_NAME", "Stand-in 1")
npu._is_in_bad_fork = lambda: False
npu.manual_seed_all = lambda seed: None


@exported
def set_device(device):
    index = getattr(device, "index", device)
    if index >= npu.device_count():
        raise RuntimeError("invalid device ordinal")
    npu.current = index


@exported
def fault(how):
    """As a kernel that has been launched. "raises" fails all that follows, as CUDA does. "drops"
    fails the next wait, and ignores later operators, as torch_npu does."""
    npu.broken, npu.unreported = how, True


@exported
def synchronize(device=None):
    if npu.broken == "raises" or (npu.broken and npu.unreported):
        npu.unreported = False
        raise RuntimeError("an illegal memory access was encountered")


@exported
def spend(milliseconds):
    """Twice as long if the caches have been cleared since the last time."""
    npu.milliseconds += milliseconds * (2 if npu.caches_are_cold else 1)
    npu.caches_are_cold = False


@exported
def fall_back(name, through_python=False):
    """torch_npu warns once for each operator, in either of these ways."""
    if name in warned:
        return
    warned.add(name)
    text = (
        f"CAUTION: The operator '{name}' is not currently supported on the NPU backend and will "
        "fall back to run on the CPU. This may have performance implications."
    )
    if through_python:
        warnings.warn(text, stacklevel=1)
    else:
        os.write(2, f"[W fallback.cpp:51] Warning: {text}\n".encode())


@exported
class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        self.at = npu.milliseconds

    def elapsed_time(self, end):
        return end.at - self.at


def is_npu(value):
    return isinstance(value, (str, torch.device)) and str(value).startswith("npu")


class OnTheCpu(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        moved = func is torch.Tensor.to and any(map(is_npu, args[1:]))
        if npu.broken == "raises" and (moved or is_npu(kwargs.get("device"))):
            synchronize()
        if moved:
            return args[0].clone()
        if is_npu(kwargs.get("device")):
            kwargs["device"] = "cpu"
        if func is torch.Tensor.zero_ and args[0].nbytes >= 256 << 20:
            npu.caches_are_cold = True
            return args[0]
        result = func(*args, **kwargs)
        if func is torch.erf and "STAND_IN_LACKS_ERF" in os.environ:
            fall_back("aten::erf.out")
        dropped = npu.broken == "drops" and func is torch.Tensor.add
        return torch.zeros_like(result) if dropped else result


torch.utils.rename_privateuse1_backend("npu")
torch.npu = sys.modules["torch.npu"] = npu
OnTheCpu().__enter__()
