"""Norms with a residual, from PyTorch in double."""

from collections.abc import Iterator

import numpy as np
import torch.nn.functional as functional

from .golden import FLOATS, Golden, narrow, tensor


def goldens() -> Iterator[Golden]:
    rng = np.random.default_rng(5)
    for dtype in FLOATS:
        for shape, eps in (((2, 4, 19), 1e-5), ((5, 70), 0.25)):
            x, residual = rng.normal(0, 1, shape), rng.normal(1, 4, shape)
            residual[..., 0, :] = -x[..., 0, :]
            x[..., 1, -1] = np.nan
            residual[..., 2, 3] = np.inf
            values = {"x": x, "residual": residual, "weight": rng.normal(1, 0.5, shape[-1])}
            inputs = {name: narrow(value, dtype) for name, value in values.items()}
            total = tensor(inputs["x"]) + tensor(inputs["residual"])
            y = functional.rms_norm(total, shape[-1:], tensor(inputs["weight"]), eps)
            yield Golden("add_rms_norm", inputs, y.numpy(), f"eps={eps}", {"sum": total.numpy()})
