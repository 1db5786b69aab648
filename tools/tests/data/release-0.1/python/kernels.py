"""PyTorch's kernels for the operators of operators.py."""

import torch.nn.functional as functional
from torch import Tensor

OPTEST_DEVICE = "cpu"


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    y = functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=causal)
    return y.to(q.dtype)


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(x.float() + bias.float(), approximate="tanh").to(x.dtype)
