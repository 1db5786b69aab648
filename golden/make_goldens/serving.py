"""dynamic_quantize, topk and cache_write, from PyTorch."""

from collections.abc import Iterator

import numpy as np
import torch

from .golden import FLOATS, Array, Golden, narrow, tensor

CODE_TYPES = ("int8", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")


def quantised(x: Array, to: str, block_size: int) -> Golden:
    dtype = getattr(torch, to)
    greatest = torch.finfo(dtype).max if dtype.is_floating_point else torch.iinfo(dtype).max
    codes, scales = [], []
    for block in tensor(x).split(block_size or x.shape[-1], -1):
        scale = block.abs().amax(-1, keepdim=True) / greatest
        # The codes are those of the float32 scale that a kernel returns.
        quotient = (block / scale.float().double()).nan_to_num(0).clamp(-greatest, greatest)
        codes.append(quotient.to(dtype).double() if to != "int8" else quotient.round().to(dtype))
        scales.append(scale)
    return Golden(
        "dynamic_quantize",
        {"x": x},
        torch.cat(codes, -1).numpy(),
        f"to={to} block_size={block_size}",
        {"scale": torch.cat(scales, -1).numpy()},
    )


def ranked(x: Array, k: int, axis: int, largest: bool) -> Golden:
    exact = torch.from_numpy(x) if x.dtype.kind == "i" else tensor(x)
    values = torch.topk(exact, k, axis, largest).values
    # torch.topk leaves the order of equals open. A golden has the first one first.
    order = torch.sort(exact, dim=axis, descending=largest, stable=True).indices
    return Golden(
        "topk",
        {"x": x},
        values.numpy(),
        f"k={k} axis={axis} largest={str(largest).lower()}",
        {"indices": order.narrow(axis, 0, k).numpy()},
    )


def written(cache: Array, x: Array, slots: Array) -> Golden:
    pages, targets = tensor(cache), torch.from_numpy(slots).long()
    pages.flatten(0, 1).index_copy_(0, targets[targets >= 0], tensor(x)[targets >= 0])
    return Golden("cache_write", {"cache": cache, "x": x, "slots": slots}, pages.numpy())


def goldens() -> Iterator[Golden]:
    rng = np.random.default_rng(5)
    rows = rng.normal(size=(4, 37)) * [[1], [300], [0], [0.01]]
    for to in CODE_TYPES:
        for block_size in (0, 16):
            yield quantised(narrow(rows, "float32"), to, block_size)
    for dtype in FLOATS:
        yield quantised(narrow([[127, 0.5, 1.5, 2.5, -0.5, -1.5, -126.5]], dtype), "int8", 0)
        scores = rng.normal(size=(3, 41))
        scores[0, [3, 40]], scores[1, [0, 7]], scores[2, :30] = np.nan, np.inf, -np.inf
        for largest in (True, False):
            yield ranked(narrow(scores, dtype), 13, -1, largest)
        yield ranked(narrow(rng.integers(1, 4, (2, 9, 3)), dtype), 9, 1, True)
        cache, x = (
            narrow(rng.normal(size=(3, 4, 2, 5)), dtype),
            narrow(rng.normal(size=(5, 2, 5)), dtype),
        )
        yield written(
            cache, x, np.array([11, -1, 0, 4, 3], "int32" if dtype == "float16" else "int64")
        )
    yield ranked(2**62 + rng.permutation(60).reshape(3, 20), 4, -1, True)
