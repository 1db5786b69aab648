"""The small operators: mpmath for the functions, Python's integers, and PyTorch for the rest."""

import math
import operator
from collections.abc import Callable, Iterator

import mpmath as mp
import numpy as np
import torch
import torch.nn.functional as functional

from .elementwise import Exact, float_samples, refined
from .golden import FLOATS, Golden, edge_floats, edge_integers, narrow, pairs, tensor, wide

UNARY: dict[str, Exact] = {
    **{
        name: getattr(mp, name)
        for name in ["tan", "sinh", "cosh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
    },
    "mish": lambda x: x * mp.tanh(mp.log1p(mp.exp(x))),
    "elu": lambda x: x if x > 0 else mp.expm1(x),
}
DIVIDING: dict[str, Callable[[int, int], int]] = {
    "floor_div": operator.floordiv,
    "ceil_div": lambda a, b: -(-a // b),
    "remainder": operator.mod,
    "fmod": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
    "gcd": math.gcd,
}


def floats(dtype: str, rng: np.random.Generator) -> Iterator[Golden]:
    x = float_samples(dtype, rng)
    for name, exact in UNARY.items():
        function = getattr(torch, name, None) or getattr(functional, name)
        yield Golden(name, {"x": x}, refined(function(tensor(x)).numpy(), exact, wide(x)))
    yield Golden("cbrt", {"x": x}, np.cbrt(wide(x)))
    yield Golden(
        "leaky_relu", {"x": x}, functional.leaky_relu(tensor(x), 0.25).numpy(), "slope=0.25"
    )
    for name in ("isnan", "isfinite", "logical_not"):
        yield Golden(name, {"x": x}, getattr(np, name)(wide(x)))
    numbers = x[~np.isnan(wide(x))]
    yield Golden("signbit", {"x": numbers}, np.signbit(wide(numbers)))

    a, b = (
        narrow(np.concatenate([edges, rng.uniform(-9, 9, 100)]), dtype)
        for edges in pairs(edge_floats(dtype))
    )
    for name in ("atan2", "hypot", "copysign", "fmod", "logical_and"):
        yield Golden(name, {"a": a, "b": b}, getattr(np, name)(wide(a), wide(b)))
    yield Golden("remainder", {"a": a[-100:], "b": b[-100:]}, wide(a[-100:]) % wide(b[-100:]))
    x, slope = narrow(rng.normal(size=(2, 3, 5)), dtype), narrow(rng.normal(size=(3, 1)), dtype)
    y = functional.prelu(tensor(x), tensor(slope).flatten())
    yield Golden("prelu", {"x": x, "slope": slope}, y.numpy())
    for name in ("tril", "triu"):
        for diagonal in (0, 2, -1):
            y = getattr(torch, name)(tensor(x), diagonal)
            yield Golden(name, {"x": x}, y.numpy(), f"diagonal={diagonal}")
    yield Golden("cumprod", {"x": x}, tensor(x).cumprod(1).numpy(), "axis=1")


def integers(dtype: str) -> Iterator[Golden]:
    x = edge_integers(dtype)
    yield Golden("bitwise_not", {"x": x}, ~x)
    a, b = pairs(x)
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        yield Golden(name, {"a": a, "b": b}, getattr(np, name)(a, b))
    counts = (np.arange(len(a)) % (8 * x.itemsize)).astype(dtype)
    yield Golden("bitwise_left_shift", {"a": a, "b": counts}, a << counts)
    yield Golden("bitwise_right_shift", {"a": a, "b": counts}, a >> counts)
    legal = (b != 0) & (np.minimum(a, b) > np.iinfo(x.dtype).min)
    a, b = a[legal], b[legal]
    for name, function in DIVIDING.items():
        y = [function(int(p), int(q)) for p, q in zip(a, b, strict=True)]
        yield Golden(name, {"a": a, "b": b}, np.array(y, dtype))


@np.errstate(all="ignore")
def goldens() -> list[Golden]:
    rng = np.random.default_rng(6)
    found = [golden for dtype in FLOATS for golden in floats(dtype, rng)]
    found += [golden for dtype in ("int8", "int32", "int64") for golden in integers(dtype)]
    classes = rng.integers(0, 7, (2, 5))
    hot = functional.one_hot(torch.from_numpy(classes), 7).numpy()
    return [*found, Golden("one_hot", {"indices": classes}, hot, "num_classes=7")]
