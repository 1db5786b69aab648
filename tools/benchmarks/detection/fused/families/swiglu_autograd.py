"""SwiGLU as an autograd function with a backward of its own, judged with `--backward`."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    as_if_dense,
)

BACKWARD = True


def inputs(dtype: torch.dtype, tokens: int = 8, width: int = 128) -> tuple[Any, ...]:
    return tuple(torch.randn(tokens, width).to(dtype) for _ in range(2))


def reference(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


class _SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, gate: Tensor, up: Tensor, fault: str) -> Tensor:
        context.save_for_backward(gate, up)
        context.fault = fault
        return (F.silu(gate.float()) * up.float()).to(gate.dtype)

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        (grad,), fault = grads, context.fault
        gate, up = (x.float() for x in context.saved_tensors)
        g = (as_if_dense(grad) if fault == "gradient_assumed_dense" else grad).float()
        s = gate.sigmoid()
        dgate = g * up * s * (1 + gate * (1 - s))
        dup = gate * s * (1 if fault == "gradient_assumed_ones" else g)
        return dgate.to(grad.dtype), dup.to(grad.dtype), None


def kernel(gate: Tensor, up: Tensor, *, fault: str = "") -> Any:
    return _SwiGlu.apply(gate, up, fault)


RIGHT = {"recomputed": kernel}
FAULTS = {
    "gradient_assumed_dense": ("layout", F16),
    "gradient_assumed_ones": ("dropped option", BF16),
}
