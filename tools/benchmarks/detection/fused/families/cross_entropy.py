"""Cross entropy for each row, with label smoothing and ignored rows."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..idioms import (
    BF16,
    F16,
    F32,
    LOG2_E,
    lane_sum,
    online_softmax_step,
    padded,
    rounded,
)

IGNORED = -100


def inputs(
    dtype: torch.dtype, rows: int = 8, classes: int = 256, smoothing: Any = (0.0, 0.1)
) -> tuple[Any, ...]:
    targets = torch.randint(0, classes, (rows,)).masked_fill(torch.rand(rows) < 0.1, IGNORED)
    return torch.randn(rows, classes).to(dtype), targets, smoothing


def reference(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    return F.cross_entropy(logits.float(), targets, reduction="none", label_smoothing=smoothing)


def kernel(
    logits: Tensor, targets: Tensor, smoothing: float, *, fault: str = "", tile: int = 1024
) -> Tensor:
    """lse - (1 - smoothing) x[target] - smoothing mean(x), with an online lse."""
    x = logits.float()
    top, total = torch.full((len(x), 1), -torch.inf), torch.zeros(len(x), 1)
    for part in x.split(tile, 1):
        p, rescale, top = online_softmax_step(part, top)
        total = total * (1 if fault == "total_not_rescaled" else rescale) + lane_sum(p)
    lse = x.exp().sum(1, keepdim=True).log() if fault == "no_maximum" else top + total.log()
    if fault == "lse_in_16_bits":
        lse = rounded(lse, logits.dtype)
    index = targets.clamp(min=0)[:, None]
    if fault == "target_through_float16":
        index = index.to(F16).clamp(max=65504).long().clamp(max=x.shape[1] - 1)
    count = padded(x, 128).shape[1] if fault == "smoothing_over_padded_classes" else x.shape[1]
    loss = (lse - (1 - smoothing) * x.gather(1, index) - smoothing * lane_sum(x) / count)[:, 0]
    return loss.masked_fill(targets <= 0 if fault == "class_0_is_ignored" else targets < 0, 0)


def shifted(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    x = logits.float() - logits.amax(1, keepdim=True)
    minus_log_p = lane_sum(torch.exp2(x * LOG2_E)).log() - x
    picked = minus_log_p.gather(1, targets.clamp(min=0)[:, None])[:, 0]
    return ((1 - smoothing) * picked + smoothing * minus_log_p.mean(1)) * (targets != IGNORED)


RIGHT = {"online": kernel, "shifted": shifted}
FAULTS = {
    "total_not_rescaled": ("size", F16),
    "no_maximum": ("range", F16),
    "lse_in_16_bits": ("precision", BF16),
    "target_through_float16": ("integers", F16),
    "smoothing_over_padded_classes": ("tails", F32),
    "class_0_is_ignored": ("edges", BF16),
}
