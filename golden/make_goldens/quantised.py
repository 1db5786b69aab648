"""The quantisers and scaled_matmul, from ONNX's and OCP's definitions and ml_dtypes' rounding."""

from collections.abc import Iterator

import ml_dtypes
import numpy as np

from .golden import FLOATS, Array, Golden, narrow, wide


def linear(x: Array, rng: np.random.Generator) -> Iterator[Golden]:
    for shape, attributes, lengths in (
        ((), "", None),
        ((10,), "", None),
        ((3, 3), "block_size=4", [4, 4, 2]),
    ):
        scale, zero = (
            narrow(rng.uniform(0.01, 0.03, shape), "float32"),
            rng.integers(99, 150, shape),
        )
        step, shift = (
            v if lengths is None else np.repeat(v, lengths, 1) for v in (wide(scale), zero)
        )
        codes = np.clip(np.rint(wide(x) / step) + shift, 0, 255).astype("uint8")
        given = {"scale": scale, "zero_point": np.asarray(zero, "uint8")}
        yield Golden("quantize", {"x": x, **given}, codes, f"to=uint8 {attributes}")
        yield Golden("dequantize", {"x": codes, **given}, (codes - shift) * step, attributes)


def microscaled(x: Array, to: str, rounding: str) -> Golden:
    dtype = getattr(ml_dtypes, to)
    greatest = float(ml_dtypes.finfo(dtype).max)
    blocks = wide(x).reshape(len(x), -1, 5)
    amax = np.abs(blocks).max(-1, keepdims=True)
    floor = np.floor(np.log2(amax)) - np.floor(np.log2(greatest))
    scale = 2 ** (floor if rounding == "floor" else np.ceil(np.log2(amax / greatest)))
    codes = np.clip(blocks / scale, -greatest, greatest).astype(dtype).astype(float)
    attributes = f"to={to} block_size=5 scale_rounding={rounding}"
    return Golden(
        "mx_quantize", {"x": x}, codes.reshape(x.shape), attributes, {"scale": scale[..., 0]}
    )


def products(x: Array, dtype: str, rng: np.random.Generator) -> Iterator[Golden]:
    a, b, zero = (rng.integers(-128, 128, shape, "int8") for shape in ((3, 10), (10, 4), (2, 4)))
    by_row, by_group, bias = (
        narrow(rng.uniform(0.001, 0.01, n), "float32") for n in (3, (2, 4), 4)
    )
    weights = (wide(b) - np.repeat(zero, 5, 0)) * np.repeat(wide(by_group), 5, 0)
    given = {"b": b, "b_scale": by_group, "b_zero_point": zero}
    yield Golden(
        "scaled_matmul",
        {"a": a, "a_scale": by_row, "bias": bias, **given},
        (a * wide(by_row)[:, None]) @ weights + wide(bias),
        f"out_dtype={dtype}",
    )
    if dtype != "float32":
        yield Golden("scaled_matmul", {"a": x, **given}, wide(x) @ weights, f"out_dtype={dtype}")


def goldens() -> Iterator[Golden]:
    rng = np.random.default_rng(8)
    for dtype in FLOATS:
        x = narrow(rng.normal(size=(3, 10)) * [[1], [3], [0.01]], dtype)
        yield from linear(x, rng)
        yield from products(x, dtype, rng)
        for to in ("float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"):
            yield from (microscaled(x, to, rounding) for rounding in ("floor", "up"))
