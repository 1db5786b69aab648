"""Reads a tensor that torch.save wrote, without running any code that the file may hold."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import Any

import torch

from ._checking.values import type_name
from ._protocol import Message, Reply
from ._tensors import TorchDevice


def tensors_by_name(value: Any, name: str = "") -> dict[str, torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return {name: value}
    if not isinstance(value, (Mapping, list, tuple)):
        return {}
    found: dict[str, torch.Tensor] = {}
    for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
        found |= tensors_by_name(part, f"{name}.{key}" if name else str(key))
    return found


def load_tensor(file: str, name: str) -> torch.Tensor:
    """`name` chooses among those of a dictionary or a list."""
    if torch.__version__ < "2.6":
        raise Reply("invalid", "needs PyTorch 2.6, as in earlier ones a .pt file can run code")
    try:
        tensors = tensors_by_name(torch.load(file, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError:
        raise Reply("invalid", "holds more than tensors, or is damaged; it is not opened") from None
    except Exception as error:
        reason = str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise Reply("invalid", f"PyTorch can't read it: {reason}") from None
    if not tensors:
        raise Reply("invalid", "holds no tensor")
    if name not in tensors and (name or len(tensors) > 1):
        problem = f"has no tensor '{name}'" if name else "holds several tensors"
        raise Reply("invalid", f"{problem}; add :NAME, one of {', '.join(list(tensors)[:20])}")
    tensor = tensors.get(name, next(iter(tensors.values())))
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_complex():
        raise Reply("invalid", "holds a sparse, quantized or complex tensor")
    return tensor.detach()


class PtFiles:
    """Answers a message with `file` by its tensor's type and shape, and the next by its values."""

    def __init__(self) -> None:
        self.arena = TorchDevice("cpu", -1)
        self.loaded = torch.empty(0)

    def answer(self, message: Message) -> Message:
        if "file" in message:
            self.loaded = load_tensor(message["file"], message["name"])
            return {"dtype": type_name(self.loaded.dtype), "shape": list(self.loaded.shape)}
        self.arena.begin(message)
        self.arena.tensor(message["into"]).copy_(self.loaded)
        self.loaded = torch.empty(0)
        return {}
