"""One step of AdamW, in place. The moments are float32."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..idioms import (
    BF16,
    F32,
)

RATE, BETA1, BETA2, EPS = 1e-2, 0.9, 0.99, 1e-8


def inputs(
    dtype: torch.dtype, count: int = 1024, step: Any = (10, 1), decay: Any = (0.0, 0.1)
) -> tuple[Any, ...]:
    p, grad = (torch.randn(count).to(dtype) for _ in range(2))
    return p, grad, torch.randn(count), torch.randn(count).square(), step, decay


def reference(p: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: int, decay: float) -> None:
    g = grad.float()
    m.mul_(BETA1).add_(g, alpha=1 - BETA1)
    v.mul_(BETA2).addcmul_(g, g, value=1 - BETA2)
    update = m / (1 - BETA1**step) / ((v / (1 - BETA2**step)).sqrt() + EPS)
    p.copy_(p.float() * (1 - RATE * decay) - RATE * update)


def kernel(
    p: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: int, decay: float, *, fault: str = ""
) -> None:
    g = grad.float()
    m.copy_(BETA1 * m + (1 - BETA1) * g)
    v.copy_(BETA2 * v + (1 - BETA2) * (g * g))
    root = (1 - BETA2**step) ** 0.5
    divisor = (v.sqrt() + EPS) / root if fault == "eps_before_correction" else v.sqrt() / root + EPS
    p.copy_(p.float() - RATE * decay * p.float() - RATE / (1 - BETA1**step) * (m / divisor))
    if fault == "gradient_used_as_scratch" and decay:
        grad.copy_(divisor)


RIGHT = {"fused": kernel}
FAULTS = {
    "eps_before_correction": ("conventions", F32),
    "gradient_used_as_scratch": ("state", BF16),
}
