"""Keeps a kernel that returns uninitialised memory from passing on an earlier call's answer."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from ._protocol import Message
from ._tensors import Host, TorchDevice

# NumPy keeps 7 free blocks of each small size, and so does each thread of glibc.
MOST_BLOCKS = 16
MOST_BYTES = 1 << 20


def poison_free_memory(message: Message, device: Host) -> None:
    """Allocates blocks of each output's size, fills them with the poison, and frees them.

    Allocators hand out first what was freed last. Without this, `np.empty` often holds the last
    call's result, which is the right answer when a case is repeated or only changes its layout.
    """
    for output in message["outputs"]:
        if output is None or "writes" in output:
            continue
        size = math.prod(output["shape"]) * element_bytes(output["dtype"])
        count = max(2, min(MOST_BLOCKS, MOST_BYTES // max(size, 1)))
        # Where memory is short, the kernel's need of it comes first. Torch raises RuntimeError.
        with contextlib.suppress(MemoryError, RuntimeError):
            blocks = filled_blocks(count, size, message["poison"], device)
            del blocks


def element_bytes(dtype: str) -> int:
    return next((bits // 8 for bits in (64, 32, 16) if dtype.endswith(str(bits))), 1)


def filled_blocks(count: int, size: int, byte: int, device: Host) -> list[object]:
    if isinstance(device, TorchDevice):
        torch = device.torch
        block = torch.full([size], byte, dtype=torch.uint8, device=device.device)
        return [block, *(block.clone() for _ in range(count - 1))]
    array = np.full(size, byte, np.uint8)
    return [array, *(array.copy() for _ in range(count - 1))]
