"""What noise each primitive operation may make.

An operation that is not listed here is rewritten into some that are, by decompositions.py or by
PyTorch. One that can't be is an error. Operations on integers alone are exact, and need no line.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .moves import Cast, Exact, Moved, Selected, Uninitialised
from .perturbed import CtcLoss, GridSampled, Solved
from .pointwise import Added, Approximated, Rounded, Scaled, Spaced
from .products import ConvolutionGradient, Convolved, Product
from .ranking import Picked, Ranked
from .sums import (
    Averaged,
    Interpolated,
    Multiplied,
    Reduced,
    Scanned,
    Scattered,
    ScatteredProduct,
    Transformed,
)
from .tape import Step
from .tipping import Clamped, Compared, Extreme, Quantised, Tipped

Rule = Callable[[], Step]


def _function(ulps: float, **traits: Any) -> Rule:
    return partial(Approximated, ulps, **traits)


def _flushed_gate(x: Tensor, y: Tensor) -> Tensor:
    """The factor of x may be flushed to 0 from 2^-126, which in units of u is 2^-102."""
    return x * 2.0**-102


def _each(pattern: str, ranks: str = "123") -> str:
    return " ".join(pattern.format(f"{rank}d") for rank in ranks)


_TABLE: dict[str, Rule] = {
    # No noise
    "clone copy cat stack flip roll repeat tril triu diag_embed block_diag complex": Moved,
    "index _unsafe_index index_select gather take embedding masked_select": Moved,
    "index_put _index_put_impl index_copy index_fill scatter put masked_scatter": Moved,
    "where masked_fill fill zero constant_pad_nd im2col": Moved,
    "slice_scatter select_scatter diagonal_scatter as_strided_scatter": Moved,
    "slice_backward select_backward diagonal_backward masked_scatter_backward": Moved,
    "pixel_shuffle pixel_unshuffle channel_shuffle max_unpool2d max_unpool3d": Moved,
    _each("reflection_pad{0} replication_pad{0}"): Moved,
    _each("upsample_nearest{0} _upsample_nearest_exact{0}"): Moved,
    "zeros ones full eye scalar_tensor zeros_like ones_like full_like": Moved,
    "new_zeros new_ones new_full": Moved,
    "empty empty_like empty_strided empty_permuted new_empty new_empty_strided": Uninitialised,
    "neg abs copysign nan_to_num _conj_physical conj_physical": partial(Selected, pointwise=True),
    "amax amin aminmax scatter_reduce": Selected,
    "relu clamp clamp_min clamp_max hardtanh": Clamped,
    "maximum minimum fmax fmin": Extreme,
    "isnan isinf isposinf isneginf isin equal allclose _local_scalar_dense": Exact,
    "any all logical_and logical_or logical_xor logical_not": Exact,
    "nonzero nonzero_static count_nonzero": Exact,
    "_unique _unique2 unique_dim unique_consecutive unique_dim_consecutive": Exact,
    # Jumps, which noise may tip
    "eq ne lt le gt ge": Compared,
    "round floor ceil trunc sign sgn signbit bucketize": Tipped,
    "searchsorted": partial(Tipped, slot=1, pointwise=False),
    "histc": partial(Tipped, pointwise=False),
    "sort topk max min": Ranked,
    "cummax cummin " + _each("max_pool{0}_with_indices adaptive_max_pool{0}", "23"): Picked,
    # Arithmetic
    "add sub": Added,
    "mul": Scaled,
    "div": partial(Scaled, 0.8),
    "reciprocal": partial(Rounded, 0.8),
    "arange linspace": Spaced,
    "leaky_relu": _function(0, bends="corner"),
    # Functions, with the ULP limits of docs/operators.md
    "sqrt log log2 log10": _function(3),
    "rsqrt log1p": _function(2),
    "sin cos asin acos asinh acosh hypot": _function(4),
    "tan atan atanh atan2": _function(6),
    "exp expm1": _function(3, via_exp=True, bends="smooth"),
    "exp2": _function(3, bends="smooth"),
    "sinh cosh": _function(4, via_exp=True),
    "sigmoid": _function(4, via_exp=True, bends="smooth"),
    "softplus": _function(6, via_exp=True, bends="smooth"),
    "silu mish": _function(6, via_exp=True, cancels=_flushed_gate, bends="smooth"),
    "elu celu": _function(6, via_exp=True, bends="corner"),
    "tanh": _function(5, bends="smooth"),
    "erf erfc": _function(16, via_exp=True, bends="smooth"),
    "gelu": _function(4, cancels=lambda x, y: x, bends="smooth"),
    "pow": _function(16, cancels=lambda x, y: y * y.abs().log()),
    "lgamma": _function(4, cancels=lambda x, y: 1 + (x < 0) * torch.lgamma(1 - x).abs()),
    "digamma erfinv i0 sinc special_ndtri": _function(16, via_exp=True, cancels=lambda x, y: y**0),
    "special_erfcx special_i0e special_i1 special_i1e special_log_ndtr": _function(
        16, via_exp=True
    ),
    "logcumsumexp": _function(16, via_exp=True, cancels=lambda x, y: (1 + y.abs()) * 4),
    # Sums
    "sum mean": Reduced,
    "cumsum": Scanned,
    "prod cumprod": Multiplied,
    "mm bmm": Product,
    "convolution": Convolved,
    "convolution_backward": ConvolutionGradient,
    "index_add": partial(Scattered, "source"),
    "scatter_add": partial(Scattered, "src"),
    _each("avg_pool{0} avg_pool{0}_backward", "23"): Averaged,
    _each("_adaptive_avg_pool{0} _adaptive_avg_pool{0}_backward", "23"): Averaged,
    _each("reflection_pad{0}_backward replication_pad{0}_backward"): Averaged,
    _each("upsample_nearest{0}_backward _upsample_nearest_exact{0}_backward"): Averaged,
    _each("max_pool{0}_with_indices_backward adaptive_max_pool{0}_backward", "23"): Averaged,
    "col2im unfold_backward": Averaged,
    " ".join(
        f"{mode} {mode}_backward"
        for mode in (
            *("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"),
            *("upsample_bicubic2d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"),
        )
    ): Interpolated,
    "_fft_c2c _fft_r2c _fft_c2r": Transformed,
    _each("grid_sampler_{0} grid_sampler_{0}_backward", "23"): GridSampled,
    "linalg_solve_triangular triangular_solve _linalg_solve_ex linalg_lu_solve": Solved,
    "linalg_cholesky_ex cholesky_solve cholesky_inverse linalg_inv_ex": Solved,
    "_linalg_det _linalg_slogdet": Solved,
    "_ctc_loss _ctc_loss_backward": CtcLoss,
}

RULES = {name: rule for names, rule in _TABLE.items() for name in names.split()}


def rule_for(name: str, arguments: dict[str, Any]) -> Rule | None:
    """The rule for a call, given its arguments by name."""
    if name == "_to_copy":
        source = arguments["self"].dtype
        to = arguments["dtype"] or source
        is_code = to.itemsize == 1 if to.is_floating_point else source.is_floating_point
        return partial(Quantised, to) if is_code and to != source and not to.is_complex else Cast
    if name in ("index_put", "_index_put_impl", "put") and arguments["accumulate"]:
        return partial(Scattered, "source" if name == "put" else "values")
    if name == "scatter_reduce" and arguments["reduce"] == "prod":
        return partial(ScatteredProduct, "src")
    if name in ("max", "min") and "dim" not in arguments:
        return Selected
    if name == "pow" and isinstance(arguments["exponent"], (int, float)):
        if arguments["exponent"] in (1, 2, 3):
            return Rounded
        if arguments["exponent"] in (0.5, -0.5, -1, -2):
            return RULES["sqrt"]
    return RULES.get(name)
