"""The arena's tensors as NumPy arrays, or as torch tensors on a device."""

from __future__ import annotations

import contextlib
import importlib
import mmap
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from ._protocol import ARENA, Message, Reply

Array = npt.NDArray[Any]


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Reply(
            "invalid", f"bfloat16 needs the package ml_dtypes in {sys.executable}"
        ) from None
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def attribute_value(value: Message) -> Any:
    ((kind, content),) = value.items()
    convert: dict[str, Any] = {"ints": tuple, "real": float, "dtype": numpy_dtype}
    return convert[kind](content) if kind in convert else content


def type_and_bits(value: Any) -> tuple[str, Array]:
    """Of an array, a NumPy scalar or a torch tensor. bfloat16 comes as two opaque bytes."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        name = str(value.dtype).replace("torch.", "")
        host = value.detach().cpu().resolve_conj().resolve_neg()
        return name, host.view(torch.int16).numpy().view(
            "V2"
        ) if name == "bfloat16" else host.numpy()
    if not isinstance(value, (np.ndarray, np.generic)):
        raise TypeError(f"{type(value).__name__}, which is no array or tensor")
    array = np.asarray(value)
    return array.dtype.name, array.view("V2") if array.dtype.name == "bfloat16" else array


class Host:
    """Hands out NumPy arrays that lie in the arena itself."""

    def __init__(self) -> None:
        self.arena: Array = np.empty(0, np.uint8)

    def begin(self, message: Message) -> None:
        if message["arena_bytes"] != self.arena.size:
            self.arena = np.frombuffer(mmap.mmap(ARENA, message["arena_bytes"]), np.uint8)

    def array(self, spec: Message, dtype: np.dtype[Any]) -> Array:
        storage = self.arena[spec["begin"] : spec["end"]]
        strides = [stride * dtype.itemsize for stride in spec["strides"]]
        return np.ndarray(spec["shape"], dtype, storage, spec["offset"] * dtype.itemsize, strides)

    def tensor(self, spec: Message) -> Any:
        return self.array(spec, numpy_dtype(spec["dtype"]))

    def is_host(self) -> bool:
        return True

    def placement(self) -> Any:
        """A context in which new tensors are made on the device."""
        return contextlib.nullcontext()

    def snapshot(self, spec: Message) -> Callable[[], object]:
        """A function that puts the tensor's storage back as it is now."""
        storage = self.arena[spec["begin"] : spec["end"]]
        saved = storage.copy()
        return lambda: np.copyto(storage, saved)

    def placeholder(self, spec: Message) -> Any:
        """Stands in for a tensor where a call is only asked about, and needs what one would."""
        return numpy_dtype(spec.get("dtype", "uint8"))

    def wait(self) -> None:
        """Until the device has finished."""

    def end(self) -> None:
        """Brings the arena up to date with what the kernel did."""

    def store(self, result: Any, spec: Message) -> None:
        """Copies what a kernel returned into the output."""
        if isinstance(result, (tuple, list)) and len(result) == 1:
            result = result[0]
        wanted = f"{spec['dtype']}{list(spec['shape'])}"
        try:
            name, bits = type_and_bits(result)
        except TypeError as error:
            raise Reply("failed", f"the kernel returned {error}; expected {wanted}") from None
        if (got := f"{name}{list(bits.shape)}") != wanted:
            raise Reply("failed", f"the kernel returned {got}; expected {wanted}")
        self.array(spec, bits.dtype.newbyteorder("="))[...] = bits


class TorchDevice(Host):
    """Hands out torch tensors. Whole storages travel, so offsets, poison and guards do too."""

    def __init__(self, name: str, index: int) -> None:
        super().__init__()
        import torch

        self.torch = torch
        if name.startswith("npu"):
            importlib.import_module("torch_npu")
        try:
            self.device = torch.device(name if ":" in name or index < 0 else f"{name}:{index}")
            torch.zeros(1, device=self.device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = str(error).strip().splitlines()[0]
            raise Reply("invalid", f"PyTorch can't use the device {name}: {reason}") from None
        self.storages: dict[int, tuple[Any, Any]] = {}

    def begin(self, message: Message) -> None:
        super().begin(message)
        self.storages = {}

    def tensor(self, spec: Message) -> Any:
        strides = [s if n > 1 else abs(s) for n, s in zip(spec["shape"], spec["strides"])]
        if any(stride < 0 for stride in strides):
            raise Reply("unsupported", "a torch tensor can't have negative strides")
        if spec["begin"] not in self.storages:
            host = self.torch.from_numpy(self.arena[spec["begin"] : spec["end"]])
            self.storages[spec["begin"]] = host, host.to(self.device)
        storage = self.storages[spec["begin"]][1].view(getattr(self.torch, spec["dtype"]))
        return storage.as_strided(spec["shape"], strides, spec["offset"])

    def is_host(self) -> bool:
        return self.device.type == "cpu"

    def placement(self) -> Any:
        return self.device

    def snapshot(self, spec: Message) -> Callable[[], object]:
        storage = self.storages[spec["begin"]][1]
        saved = storage.clone()
        return lambda: storage.copy_(saved)

    def placeholder(self, spec: Message) -> Any:
        return spec

    def wait(self) -> None:
        if self.device.type == "mps":
            self.torch.mps.synchronize()
        elif self.device.type != "cpu":
            getattr(self.torch, self.device.type).synchronize(self.device)

    def end(self) -> None:
        for host, on_device in self.storages.values():
            if on_device is not host:
                host.copy_(on_device)
