"""Allows for the usual rewritings of a formula, which put noise where the reference has none.

In softmax the reference's errors cancel between numerator and denominator, and those of
exp(x - lse) do not. So a few patterns are followed from step to step, and given the noise of
their other forms.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .moves import Cast, Moved
from .pointwise import USUAL_SIZE, Approximated
from .products import Product
from .sums import finite
from .tape import Step, Tape, View


@dataclass(frozen=True)
class Lineage:
    """Where the values of a buffer came from, through moves and pointwise steps."""

    product: Product | None = None
    is_product: bool = False  # and nothing has been done to it since
    is_scaled: bool = False  # the product has been multiplied by a number
    tanh: Approximated | None = None
    shift: Tensor | None = None  # |m| for each row, after x - m
    is_probability: bool = False  # exp(x - m), normalised or not
    is_square: bool = False  # (x - m)^2
    gradient_noise: Tensor | None = None  # p * dp, in the gradient of attention's softmax

    def noise_of_sum(self, total: Tensor, count: int, tape: Tape) -> Tensor:
        """The further deviation of each row's sum, in a column like `total`."""
        if self.gradient_noise is not None:
            return _for_rows(self.gradient_noise, total)
        if self.shift is None:
            return torch.zeros_like(total)
        shift = _for_rows(self.shift, total)
        if self.is_probability:
            # The sum may be held as lse = m + log(sum), which is rounded at the size of m.
            return total * shift.clamp_max(USUAL_SIZE) * tape.unit
        if self.is_square:
            # In Welford's method the running mean's error enters the variance to first order.
            drift = tape.unit * max(0.5, 0.1 * math.sqrt(count))
            return (total.abs() * count).sqrt_() * shift * (2 * drift)
        return torch.zeros_like(total)


def _for_rows(values: Tensor, total: Tensor) -> Tensor:
    return values.reshape(total.shape) if values.numel() == total.numel() else values.max()


def lineage_after(step: Step, args: list[Any], result: Tensor) -> Lineage | None:
    if isinstance(step, Product):
        return Lineage(product=step, is_product=True)
    if not (step.pointwise or isinstance(step, Moved)) or not result.is_floating_point():
        return None
    known = [view.buffer.lineage for view in step.operands if view.buffer.lineage is not None]
    lineage = next((each for each in known if each.is_probability), known[0] if known else None)
    if step.name == "sub" and _subtracts_one_per_row(args, result):
        lineage = replace(lineage or Lineage(), shift=finite(args[1]).abs_(), is_square=False)
    if lineage is None or result.numel() == 0:
        return None
    if isinstance(step, Cast) or step.name == "clone":
        return lineage
    if step.name in ("mul", "div"):
        lineage = _after_scaling(step, args, lineage)
    elif step.name == "pow" and not isinstance(args[1], Tensor) and args[1] == 2:
        lineage = replace(lineage, is_square=True)
    elif step.name == "tanh" and isinstance(step, Approximated):
        lineage = replace(lineage, tanh=step)
    elif step.name in ("exp", "exp2") and isinstance(step, Approximated):
        return _after_exp(step, lineage)
    return replace(lineage, is_product=False)


def _subtracts_one_per_row(args: list[Any], result: Tensor) -> bool:
    m = args[1]
    if not isinstance(m, Tensor) or m.is_complex() or m.numel() == 0:
        return False
    return m.numel() < result.numel() or 1 in m.shape[1:] or m.numel() == 1


def _after_scaling(step: Step, args: list[Any], lineage: Lineage) -> Lineage:
    views = [view for view in step.template[:2] if isinstance(view, View)]
    if len(views) == 2 and views[0].buffer is views[1].buffer:
        return replace(lineage, is_square=step.name == "mul")
    if lineage.product is not None and lineage.is_product:
        # 16-bit activations times integer weights: a kernel may dequantise the weights first.
        codes = [view.buffer.discrete for view in lineage.product.operands]
        if any(codes) and not all(codes):
            lineage.product.allow_scaled_factors()
    if len(views) == 1 or any(math.prod(view.shape) == 1 for view in views):
        lineage = replace(lineage, is_scaled=True)
    if lineage.is_probability and len(views) == 2 and views[0].shape == views[1].shape:
        for view, x in zip(views, args):
            other = view.buffer.lineage
            if other is not None and other.product is not None and x.dim() >= 2:
                return replace(lineage, gradient_noise=_noise_of_delta(other.product, x))
    return lineage


def _noise_of_delta(product: Product, dp: Tensor) -> Tensor:
    """Flash attention takes sum(p * dp) as sum(output * its gradient), from the stored output."""
    tape = product.tape
    relative = 0.5 * tape.unit * math.sqrt(product.terms)
    if tape.narrow is not None:
        relative += torch.finfo(tape.narrow).eps / 5
    rows = finite(dp).square_().mean(-1, keepdim=True)
    # A short row may be small by chance, though the terms of its products are not. So may all
    # the rows of a head that has few.
    usual = rows.mean(-2, keepdim=True) if dp.shape[-2] >= 16 else rows.mean()
    return (rows + usual / dp.shape[-1]).sqrt_() * relative


def _after_exp(step: Approximated, lineage: Lineage) -> Lineage | None:
    if lineage.shift is None:
        return None
    step.ceiling = 0
    if lineage.product is not None and lineage.is_scaled:
        lineage.product.allow_scaled_factors()  # attention may scale q or k, and round them
    if lineage.tanh is not None:
        # A soft cap on logits may be 2 sigmoid(2x) - 1, as only its absolute error matters.
        lineage.tanh.absolute = max(lineage.tanh.absolute, step.tape.unit)
    return Lineage(shift=lineage.shift, is_probability=True)
