"""cast, worked in exact fractions."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import torch

from .golden import Golden, edge_floats, edge_integers, narrow, wide

MODES = ("rint", "round", "floor", "ceil", "trunc")


def whole(x: Fraction, mode: str) -> int:
    away = int(abs(x) + Fraction(1, 2)) * (1 if x > 0 else -1)
    odd = int(x) if x.denominator == 1 else math.floor(x) | 1
    results = (round(x), away, math.floor(x), math.ceil(x), int(x), odd)
    return results[(*MODES, "odd").index(mode)]


def to_float(x: float, dtype: str, mode: str) -> float:
    if x == 0 or not math.isfinite(x):
        return float(x)
    info = torch.finfo(getattr(torch, dtype))
    exact = Fraction(x)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    spacing = max(Fraction(2) ** exponent, Fraction(info.smallest_normal)) * Fraction(info.eps)
    magnitude = float(abs(whole(exact / spacing, mode) * spacing))
    if magnitude > info.max:
        outward = mode in ("rint", "round", "ceil" if x > 0 else "floor")
        magnitude = math.inf if outward else info.max
    return math.copysign(magnitude, x)


def saturated(x: float, dtype: str, mode: str) -> int:
    info = np.iinfo(np.dtype(dtype))
    if not math.isfinite(x):
        return 0 if math.isnan(x) else (info.max if x > 0 else info.min)
    return min(max(whole(Fraction(x), mode), info.min), info.max)


def goldens(rng: np.random.Generator) -> Iterator[Golden]:
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8, 2**-25, 65520, 127.5, 2**31]
    values = [edge_floats("float32"), np.array(ties), np.negative(ties), rng.uniform(-300, 300, 60)]
    x = narrow(np.concatenate(values), "float32")
    reals = wide(x).tolist()
    # These lie just past a tie of float32 and of bfloat16, which a double would round onto.
    big = np.array([*edge_integers("int64"), 2**60 + 2**36 + 1, 2**60 + 2**52 + 1])
    for mode in MODES:
        for to in ("float16", "bfloat16"):
            y = np.array([to_float(v, to, mode) for v in reals])
            yield Golden("cast", {"x": x}, y, f"to={to} rounding={mode}")
        for to in ("int8", "uint8", "int32", "int64"):
            y = np.array([saturated(v, to, mode) for v in reals], to)
            yield Golden("cast", {"x": x}, y, f"to={to} rounding={mode} saturate=true")
        for to in ("float32", "bfloat16"):
            y = np.array([to_float(v, to, mode) for v in big.tolist()])
            yield Golden("cast", {"x": big}, y, f"to={to} rounding={mode}")
    y = np.array([to_float(v, "float16", "odd") for v in reals])
    yield Golden("cast", {"x": x}, y, "to=float16 rounding=odd")
    y = np.clip([to_float(v, "float16", "rint") for v in reals], -65504, 65504)
    yield Golden("cast", {"x": x}, y, "to=float16 saturate=true")
    yield Golden("cast", {"x": x}, x != 0, "to=bool")
    for to in ("int8", "uint16", "uint64", "bool"):
        yield Golden("cast", {"x": big}, big.astype(to), f"to={to}")
