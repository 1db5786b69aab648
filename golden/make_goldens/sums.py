"""Reductions and matrix products, from PyTorch in double and NumPy in integers."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as functional

from .golden import FLOATS, Array, Golden, narrow, tensor, wide


def rows_with_edges(dtype: str, rng: np.random.Generator) -> Array:
    x = rng.uniform(-2, 2, (2, 5, 19))
    x[0, 0, 3] = np.nan
    x[0, 1, -1] = np.inf
    x[0, 2, :4] = -np.inf
    x[0, 3, :] = -np.inf
    x[0, 4, [2, 9]] = 3
    x[1, 0, :] = -0.0
    return narrow(x, dtype)


def float_reductions(x: Array) -> Iterator[Golden]:
    t, inputs = tensor(x), {"x": x}
    for text, axes in {"-1": (2,), "1": (1,), "0,1": (0, 1), "none": (0, 1, 2)}.items():
        for name in ("sum", "mean", "amax", "amin", "logsumexp"):
            yield Golden(name, inputs, getattr(torch, name)(t, axes).numpy(), f"axis={text}")
        y = np.prod(wide(x), axes, keepdims=True)
        yield Golden("prod", inputs, y, f"axis={text} keepdims=true")
        yield Golden("var", inputs, np.var(wide(x), axes, ddof=1), f"axis={text} correction=1")
    for axis in (0, -1):
        for name in ("argmax", "argmin", "cumsum", "softmax", "log_softmax"):
            yield Golden(name, inputs, getattr(torch, name)(t, axis).numpy(), f"axis={axis}")


@np.errstate(all="ignore")
def reductions() -> list[Golden]:
    rng = np.random.default_rng(1)
    found: list[Golden] = []
    for dtype in FLOATS:
        found += float_reductions(rows_with_edges(dtype, rng))
        x, weight, bias = (narrow(rng.normal(3, 1, s), dtype) for s in ((4, 19), 19, 19))
        y = functional.layer_norm(tensor(x), [19], tensor(weight), tensor(bias), 1e-5)
        found.append(Golden("layer_norm", {"x": x, "weight": weight, "bias": bias}, y.numpy()))
        y = functional.layer_norm(tensor(x), [19], eps=0.25)
        found.append(Golden("layer_norm", {"x": x}, y.numpy(), "eps=0.25"))
        y = functional.rms_norm(tensor(x), [19], tensor(weight), 1e-5)
        found.append(Golden("rms_norm", {"x": x, "weight": weight}, y.numpy()))
    for dtype in ("int8", "int32", "int64", "uint64"):
        x = rng.integers(0, 2**64, (3, 19), np.uint64).astype(dtype) | 1
        found += [
            Golden("sum", {"x": x}, x.sum(-1, dtype)),
            Golden("prod", {"x": x}, x.prod(-1, dtype)),
            Golden("amax", {"x": x}, x.max(-1)),
            Golden("amin", {"x": x}, x.min(0), "axis=0"),
        ]
    empty = np.zeros((3, 0), np.float32)
    return [
        *found,
        Golden("sum", {"x": empty}, np.zeros(3)),
        Golden("prod", {"x": empty}, np.ones(3)),
    ]


def products() -> Iterator[Golden]:
    rng = np.random.default_rng(2)
    for dtype in FLOATS:
        a, b, bias = (narrow(rng.normal(size=s), dtype) for s in ((2, 1, 5, 300), (3, 300, 7), 7))
        y = (tensor(a) @ tensor(b) + tensor(bias)).numpy()
        yield Golden("matmul", {"a": a, "b": b, "bias": bias}, y)
        a, b = (narrow(rng.normal(size=s), dtype) for s in ((9, 4), (6, 9)))
        y = (tensor(a).T @ tensor(b).T).numpy()
        yield Golden("matmul", {"a": a, "b": b}, y, "transpose_a=true transpose_b=true")
        a = narrow(np.array([[np.inf, 1], [np.nan, 1], [0, 2]]), dtype)
        b = narrow(np.array([[1, 0, -1], [1, 1, np.inf]]), dtype)
        with np.errstate(invalid="ignore"):
            y = (wide(a)[:, :, None] * wide(b)).sum(1)
        yield Golden("matmul", {"a": a, "b": b}, y, "out_dtype=float32")
    a, b = (rng.integers(-128, 128, s).astype(np.int8) for s in ((5, 300), (300, 7)))
    bias = np.full((1, 7), 2**31 - 1, np.int32)
    yield Golden("matmul", {"a": a, "b": b, "bias": bias}, a.astype(np.int32) @ b + bias)
