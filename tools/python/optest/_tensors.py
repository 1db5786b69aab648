"""The arena's tensors as NumPy arrays, or as torch tensors on a device."""

from __future__ import annotations

import contextlib
import importlib
import mmap
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from ._devices.choice import select_device
from ._protocol import ARENA, Message, Reply

Array = npt.NDArray[Any]


FLOAT8 = ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")
# PyTorch has float4 only in pairs, 4-bit integers only as names, and no hifloat8.
NOT_IN_TORCH = ("float4_e2m1fn", "int4", "uint4", "hifloat8")
NARROW = (*(f"float8_{name}" for name in FLOAT8), *NOT_IN_TORCH)


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16" and name not in NARROW:
        return np.dtype(name)
    package = "en_dtypes" if name == "hifloat8" else "ml_dtypes"
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module(package), name))
    except (ImportError, AttributeError):
        if name == "bfloat16":
            problem = f"bfloat16 needs the package ml_dtypes in {sys.executable}"
            raise Reply("invalid", problem) from None
        # Skipped, so that no one must install a package for types that they don't use.
        problem = (
            f"{name} needs a release of the package {package} that has it, in {sys.executable}"
        )
        raise Reply("unsupported", problem) from None
    return dtype


def attribute_value(value: Message) -> Any:
    ((kind, content),) = value.items()
    convert: dict[str, Any] = {"ints": tuple, "real": float, "dtype": numpy_dtype}
    return convert[kind](content) if kind in convert else content


def type_and_bits(value: Any) -> tuple[str, Array]:
    """Of an array, a NumPy scalar or a torch tensor. A type that NumPy lacks comes as opaque bytes,
    and a 4-bit element as the low half of one."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        name = str(value.dtype).replace("torch.", "")
        host = value.detach().cpu().resolve_conj().resolve_neg()
        if name == "float4_e2m1fn_x2":
            pairs = np.atleast_1d(host.view(torch.uint8).numpy())
            halves = np.stack([pairs & 0xF, pairs >> 4], axis=-1)
            return "float4_e2m1fn", halves.reshape(*pairs.shape[:-1], 2 * pairs.shape[-1]).view(
                "V1"
            )
        if name == "bfloat16":
            return name, host.view(torch.int16).numpy().view("V2")
        return name, host.view(torch.uint8).numpy().view("V1") if name in NARROW else host.numpy()
    if not isinstance(value, (np.ndarray, np.generic)):
        raise TypeError(f"{type(value).__name__}, which is no array or tensor")
    array = np.asarray(value)
    name = array.dtype.name
    return name, array.view(f"V{array.itemsize}") if name in ("bfloat16", *NARROW) else array


def types_in(message: Any) -> Iterator[str]:
    """Those of a call's tensors and attributes."""
    if isinstance(message, dict) and isinstance(message.get("dtype"), str):
        yield message["dtype"]
    elif isinstance(message, (dict, list)):
        for part in message.values() if isinstance(message, dict) else message:
            yield from types_in(part)


class Host:
    """Hands out NumPy arrays that lie in the arena itself."""

    def __init__(self) -> None:
        self.arena: Array = np.empty(0, np.uint8)
        self.descriptor = ARENA

    def begin(self, message: Message) -> None:
        if message["arena_bytes"] != self.arena.size:
            try:
                memory = mmap.mmap(self.descriptor, message["arena_bytes"])
            except OSError as error:
                reply = Reply("invalid", f"the worker can't map the tensors: {error.strerror}")
                reply.message.update(restart=True)  # with a smaller arena
                raise reply from None
            self.arena = np.frombuffer(memory, np.uint8)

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
        name = spec.get("dtype", "uint8")
        # Where a narrow type's package is missing, the call itself is skipped, and says why.
        return name if name in NARROW else numpy_dtype(name)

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

    def __init__(self, name: str, index: int = -1, local_rank: int = -1) -> None:
        super().__init__()
        import torch

        self.torch = torch
        self.device = select_device(name, index, local_rank)
        self.storages: dict[int, tuple[Any, Any]] = {}

    def begin(self, message: Message) -> None:
        for name in types_in(message):
            if name in NOT_IN_TORCH or not hasattr(self.torch, name):
                raise Reply("unsupported", f"PyTorch has no tensors of {name} elements")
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
        return bool(self.device.type == "cpu")

    def placement(self) -> Any:
        return self.device

    def snapshot(self, spec: Message) -> Callable[[], object]:
        storage = self.storages[spec["begin"]][1]
        saved = storage.clone()
        return lambda: storage.copy_(saved)

    def placeholder(self, spec: Message) -> Any:
        return spec

    def wait(self) -> None:
        if self.device.type != "cpu":
            getattr(self.torch, self.device.type).synchronize(self.device)

    def end(self) -> None:
        for host, on_device in self.storages.values():
            if on_device is not host:
                host.copy_(on_device)
