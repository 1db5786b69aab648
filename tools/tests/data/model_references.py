"""The PyTorch reference that a kernel's author would have for the operator $OP. The kernel is that
with one element far off, and saves its first call."""

import os
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as functional


def attention(q, k, v):
    scores = (q * 0.125).float() @ k.float().mT
    return (scores.softmax(-1).to(v.dtype).float() @ v.float()).to(v.dtype)


def paged_attention(q, k_cache, v_cache, table, lengths):
    k, v = (cache[table].flatten(1, 2).transpose(1, 2) for cache in (k_cache, v_cache))
    return attention(q[:, :, None], k, v)[:, :, 0]


def rope(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def gated(activation):
    return lambda x: activation(x[:, :64]) * x[:, 64:]


def group_norm(x, weight, bias):
    return functional.group_norm(x, 2) * weight[:, None] + bias[:, None]


def rms_norm_backward(grad, x, weight):
    g, v = grad.float() * weight, x.float()
    scale = (v.square().mean(-1, True) + 1e-5).rsqrt()
    return ((g - v * scale * (g * v * scale).mean(-1, True)) * scale).to(x.dtype)


def layer_norm_backward(grad, x, weight):
    g, v = grad.float() * weight, x.float() - x.float().mean(-1, True)
    scale = (v.square().mean(-1, True) + 1e-5).rsqrt()
    return ((g - g.mean(-1, True) - v * scale * (g * v * scale).mean(-1, True)) * scale).to(x.dtype)


def in_float32(function):
    def widened(*tensors):
        wide = [t.float() if t.is_floating_point() else t for t in tensors]
        return function(*wide).to(tensors[0].dtype)

    return widened


def weight_only(a, b, scale):
    return a @ (b * scale).to(a.dtype)


CODES = torch.arange(256 * 8).reshape(256, 8).mul(37).remainder(255).sub(127).to(torch.int8)
# The reference, and for each argument a shape of normal data, or a tensor.
REFERENCES = {
    "attention": (attention, [(1, 1, 8, 64), (1, 1, 200, 64), (1, 1, 200, 64)]),
    "paged_attention": (
        paged_attention,
        [
            (1, 2, 64),
            (9, 16, 2, 64),
            (9, 16, 2, 64),
            torch.tensor([[3, 8, 0, 5]]),
            torch.tensor([64]),
        ],
    ),
    "rope": (rope, [(1, 2, 8, 64), (1, 8, 32), (1, 8, 32)]),
    "swiglu": (gated(functional.silu), [(8, 128)]),
    "geglu": (gated(functional.gelu), [(8, 128)]),
    "group_norm": (group_norm, [(2, 8, 64), (8,), (8,)]),
    "conv2d": (functional.conv2d, [(1, 16, 8, 8), (4, 16, 3, 3)]),
    "avg_pool2d": (lambda x: functional.avg_pool2d(x, 3, 1), [(1, 4, 8, 8)]),
    "grouped_matmul": (
        lambda a, b, sizes: torch.cat([a[:3] @ b[0], a[3:] @ b[1]]),
        [(8, 256), (2, 256, 8), torch.tensor([3, 5])],
    ),
    "scaled_matmul": (weight_only, [(8, 256), CODES, torch.linspace(0.01, 0.02, 8)]),
    "moe_gate": (in_float32(lambda x: x.softmax(-1).topk(4).values), [(8, 64)]),
    "cross_entropy": (
        in_float32(lambda x, t: functional.cross_entropy(x, t, reduction="none")),
        [(8, 256), torch.arange(8)],
    ),
    "index_add": (
        in_float32(lambda x, i, s: x.index_add(0, i, s)),
        [(4, 16), torch.arange(64) % 4, (64, 16)],
    ),
    "softmax_backward": (
        in_float32(lambda g, y: y * (g - (g * y).sum(-1, True))),
        [(8, 256), (8, 256)],
    ),
    "rms_norm_backward": (rms_norm_backward, [(8, 256), (8, 256), (256,)]),
    "layer_norm_backward": (layer_norm_backward, [(8, 256), (8, 256), (256,)]),
}
reference, ARGUMENTS = REFERENCES[os.environ["OP"]]


def inputs(dtype):
    return tuple(x.clone() if torch.is_tensor(x) else torch.randn(x).to(dtype) for x in ARGUMENTS)


def kernel(*tensors):
    y = reference(*tensors).contiguous()
    y.view(-1)[5] += 1 + y.abs().max()
    if not Path("output.npy").exists():
        for i, tensor in enumerate(tensors):
            np.save(f"input_{i}.npy", tensor.numpy())
        np.save("output.npy", y.numpy())
    return y
