"""Finite results come from mpmath, and those at zeros, poles and infinities from PyTorch."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import mpmath as mp
import numpy as np
import torch
import torch.nn.functional as functional

from . import casts
from .golden import FLOATS, Array, Golden, edge_floats, edge_integers, narrow, pairs, tensor, wide

Exact = Callable[..., Any]
mp.mp.prec = 300


def logistic(x: mp.mpf) -> mp.mpf:
    return 1 / (1 + mp.exp(-x))


def gelu_tanh(x: mp.mpf) -> mp.mpf:
    return x * logistic(2 * mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


UNARY: dict[str, Exact] = {
    "reciprocal": lambda x: 1 / x,
    "sqrt": mp.sqrt,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "exp": mp.exp,
    "exp2": lambda x: mp.power(2, x),
    "expm1": mp.expm1,
    "log": mp.log,
    "log2": lambda x: mp.log(x, 2),
    "log10": mp.log10,
    "log1p": mp.log1p,
    "sin": mp.sin,
    "cos": mp.cos,
    "tanh": mp.tanh,
    "erf": mp.erf,
    "erfc": mp.erfc,
    "sigmoid": logistic,
    "silu": lambda x: x * logistic(x),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "lgamma": lambda x: mp.re(mp.loggamma(x)),
}
EXACT_UNARY = ("abs", "neg", "sign", "relu", "ceil", "floor", "trunc", "round")
BINARY: dict[str, Exact] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
# Roots, poles and edges of overflow.
HARD_POINTS = [np.pi / 2, np.pi, 252.89821, 1e9, -2.4570247, -3.143581, -0.999, 88.7, -103.9, 11.09]


def refined(rough: Array, exact: Exact, *operands: Array) -> Array:
    """`rough`, but from mpmath wherever it and the operands are finite and the first is not 0."""
    result = rough.copy()
    for i, values in enumerate(zip(*operands, strict=True)):
        if np.isfinite([rough[i], *values]).all() and values[0] != 0:
            result[i] = float(mp.re(exact(*map(mp.mpf, values))))
    return result


def float_samples(dtype: str, rng: np.random.Generator) -> Array:
    spread = rng.choice([-1, 1], 100) * 2.0 ** rng.uniform(-30, 30, 100)
    values = [edge_floats(dtype), np.array(HARD_POINTS), spread, rng.uniform(-12, 12, 150)]
    return narrow(np.concatenate(values), dtype)


def unary_floats(dtype: str, rng: np.random.Generator) -> Iterator[Golden]:
    x = float_samples(dtype, rng)
    for name, exact in UNARY.items():
        function = getattr(torch, name, None) or getattr(functional, name)
        yield Golden(name, {"x": x}, refined(function(tensor(x)).numpy(), exact, wide(x)))
    for name in EXACT_UNARY:
        y = np.sign(wide(x)) if name == "sign" else getattr(torch, name)(tensor(x)).numpy()
        yield Golden(name, {"x": x}, y)

    x = x[np.abs(wide(x)) < 1e30]
    zeros = wide(x) * 0
    gelu = refined(zeros, lambda v: v * mp.erfc(-v / mp.sqrt(2)) / 2, wide(x))
    yield Golden("gelu", {"x": x}, gelu)
    yield Golden("gelu", {"x": x}, refined(zeros, gelu_tanh, wide(x)), "approximate=tanh")
    for decimals in (2, -1):
        y = np.array([float(round(Fraction(v), decimals)) for v in wide(x)])
        yield Golden("round", {"x": x}, y, f"decimals={decimals}")


def binary_floats(dtype: str, rng: np.random.Generator) -> Iterator[Golden]:
    a, b = (
        narrow(np.concatenate([edges, rng.uniform(-9, 9, 100)]), dtype)
        for edges in pairs(edge_floats(dtype))
    )
    inputs, x, y = {"a": a, "b": b}, wide(a), wide(b)
    for name, function in BINARY.items():
        yield Golden(name, inputs, function(x, y))
    for name in ("div", "real_div"):
        yield Golden(name, inputs, x / y)
    yield Golden("div_no_nan", inputs, np.where(y == 0, 0, x / y))
    rough = torch.pow(tensor(a), tensor(b)).numpy()
    yield Golden("pow", inputs, np.where(rough == 0, rough, refined(rough, mp.power, x, y)))

    condition = rng.random((3, 1)) < 0.5
    yield Golden("where", {"condition": condition, **inputs}, np.where(condition, x, y))
    high = narrow([2.0], dtype)
    yield Golden("clip", {"x": a, "low": b, "high": high}, np.clip(x, y, 2.0))
    yield Golden("clip", {"x": a, "high": b}, np.minimum(x, y))


def integers(dtype: str) -> Iterator[Golden]:
    x = edge_integers(dtype)
    for name, y in {"abs": abs(x), "neg": -x, "sign": np.sign(x), "relu": x * (x > 0)}.items():
        yield Golden(name, {"x": x}, y)
    a, b = pairs(x)
    for name, function in BINARY.items():
        if dtype != "uint64" or len(name) == 2:
            yield Golden(name, {"a": a, "b": b}, function(a, b))
    yield Golden("clip", {"x": a, "low": b}, np.maximum(a, b))
    if dtype == "uint64":
        return

    legal = (a != np.iinfo(x.dtype).min) | (b.astype(np.int64) != -1)
    a, b = a[legal], b[legal]
    if dtype != "int64":
        yield Golden("div_no_nan", {"a": a, "b": b}, np.where(b == 0, 0, a // b))
        powers = [pow(int(p), int(q), 2**32) for p, q in zip(a[b >= 0], b[b >= 0], strict=True)]
        yield Golden("pow", {"a": a[b >= 0], "b": b[b >= 0]}, np.array(powers).astype(dtype))
    a, b = a[b != 0], b[b != 0]
    yield Golden("div", {"a": a, "b": b}, a // b)
    truncated = [int(Fraction(int(p), int(q))) for p, q in zip(a, b, strict=True)]
    yield Golden("div", {"a": a, "b": b}, np.array(truncated, dtype), "rounding=trunc")


def fake_quantised(rng: np.random.Generator, bits: int, narrow_range: bool) -> Golden:
    low, high = narrow([0, -1, -0.1, 0, -6], "float32"), narrow([0, 1.5, 63, 2.5, 0], "float32")
    x = narrow(rng.uniform(-7, 7, (40, 5)), "float32")
    least, greatest = int(narrow_range), 2**bits - 1
    step = (wide(high) - wide(low)) / (greatest - least)
    zero = np.floor(np.clip(least - wide(low) / step, least, greatest) + 0.5)
    level = np.clip(np.floor(wide(x) / step + 0.5) + zero, least, greatest)
    y = np.where(step == 0, 0, (level - zero) * step)
    return Golden(
        "fake_quant_with_min_max_vars_per_channel",
        {"x": x, "min": low, "max": high},
        y,
        f"num_bits={bits} narrow_range={narrow_range}",
    )


@np.errstate(all="ignore")
def goldens() -> list[Golden]:
    rng = np.random.default_rng(0)
    found: list[Golden] = []
    for dtype in FLOATS:
        found += [*unary_floats(dtype, rng), *binary_floats(dtype, rng)]
    for dtype in ("int8", "uint8", "int32", "int64", "uint64"):
        found += integers(dtype)
    found += casts.goldens(rng)
    found += [fake_quantised(rng, 8, False), fake_quantised(rng, 3, True)]
    tenth = wide(narrow(np.full((2, 3), 0.1), "float16"))
    big = np.full(3, 2**63 + 1, np.uint64)
    return [
        *found,
        Golden("full", {}, tenth, "shape=2,3 value=0.1 dtype=float16"),
        Golden("full", {}, big, f"shape=3 value={2**63 + 1} dtype=uint64"),
        Golden("arange", {}, np.arange(9, -8, -4), "start=9 stop=-8 step=-4 dtype=int64"),
        Golden(
            "arange",
            {},
            wide(np.arange(2040, 2070).astype(np.float16)),
            "start=2040 stop=2070 step=1 dtype=float16",
        ),
    ]
