"""The table of operators that are mapped to PyTorch, and what the mappings share."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

Axes = Any  # an int, a tuple, or None for all
Shape = tuple[int, ...]
Function = Callable[..., Any]
KERNELS: dict[str, Function] = {}
# How PyTorch says that it lacks a kernel for a type or a device.
LACKS = ("not implemented for", "is not supported", "not currently supported", "doesn't support")


def lack(error: RuntimeError) -> str:
    """Without the name of PyTorch's kernel, so that one lack is one line of a summary."""
    return "PyTorch: " + re.sub(r'^"\w+" ', "", str(error))


def kernel(function: Function, name: str = "") -> Function:
    @functools.wraps(function)
    def skipping(*tensors: Any, **attributes: Any) -> Any:
        try:
            return function(*tensors, **attributes)
        except RuntimeError as error:  # NotImplementedError is one too
            if any(words in str(error) for words in LACKS):
                raise NotImplementedError(lack(error)) from None
            raise

    KERNELS[name or function.__name__.rstrip("_")] = skipping
    return function


def torch_type(dtype: np.dtype[Any]) -> Any:
    return getattr(torch, dtype.name)


def wrapped(index: Tensor, x: Tensor, axis: int) -> Tensor:
    return torch.where(index < 0, index + x.shape[axis], index).long()
