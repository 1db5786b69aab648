"""PyTorch's flash attention, against attention as it is written in a paper.

    run-op-test check --reference FILE --kernel FILE

Flash attention rounds its probabilities to 16 bits, and sums them tile by tile. The limits that
follow from the reference admit both.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel


def reference(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    scores: Tensor = q.float() @ k.float().mT / q.shape[-1] ** 0.5
    if causal:
        future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        scores = scores.masked_fill(future, -torch.inf)
    return (scores.softmax(-1) @ v.float()).to(q.dtype)


def inputs(
    dtype: torch.dtype,
    batch: int = 1,
    heads: int = 2,
    queries: int = 32,
    keys: int = 32,
    head: Any = (64, 128),
    causal: Any = (False, True),
) -> tuple[Any, ...]:
    q, k, v = (
        torch.randn(batch, heads, length, head).to(dtype) for length in (queries, keys, keys)
    )
    return q, k, v, causal


def kernel(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal)
