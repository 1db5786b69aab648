"""framework/traced/ once more in Python, so that the tracer can be tested without the program."""

import math

import torch


def limit_used(output, got):
    """The greatest error over its limit, and the RMS over its threshold. Above 1 is a failure."""
    arrays, exact = output.arrays, output.arrays["exact"]
    if (got.dtype, tuple(got.shape)) != (output.dtype, output.shape):
        return math.inf, 0.0
    if exact.numel() == 0:
        return 0.0, 0.0
    got = got.to(exact.dtype)
    right = (got == exact) | (got.isnan() & exact.isnan())
    if "unjudged" in arrays:
        right |= arrays["unjudged"].bool()
    if "low" in arrays:
        right |= (arrays["low"] <= got) & (got <= arrays["high"])
    if "loose_bits" in arrays:
        right |= (got ^ exact) & ~arrays["loose_bits"] == 0
    if "first" in arrays:
        for position in (~right).nonzero().tolist():
            first, last = (arrays[name][tuple(position)] for name in ("first", "last"))
            right[tuple(position)] = got[tuple(position)] in arrays["candidates"][first : last + 1]
        named = torch.stack([arrays["row"], got], -1)[arrays["row"] >= 0]
        if len(named.unique(dim=0)) < len(named):
            return math.inf, 0.0
    if "deviation" not in arrays:
        return (0.0 if right.all() else math.inf), 0.0

    limits, deviation = torch.finfo(output.dtype), arrays["deviation"]
    ulp = exact.abs().clamp(limits.tiny, limits.max).log2().floor().exp2() * limits.eps
    allowed, error = ulp / 2 + 12 * deviation, (got - exact).abs()
    right |= got.isinf() & (got * exact > 0) & (exact.abs() + allowed > limits.max)
    if output.dtype != torch.float16:
        right |= (exact.abs() - allowed < limits.tiny) & (error <= allowed + limits.tiny)
    worst = (error / allowed).nan_to_num(math.inf, math.inf).masked_fill(right, 0).max().item()

    counted = (deviation > 0) & error.isfinite() & (exact.abs() >= limits.tiny)
    values, which = exact[counted].unique(return_inverse=True)
    if len(values) < 256:
        return worst, 0.0
    shares = torch.empty_like(values)
    shares[which] = (error / deviation.hypot(ulp / math.sqrt(12)))[counted]
    threshold = math.sqrt(9 + 135 * float(arrays.get("coherence", 0)) ** 2)
    return worst, shares.square().mean().sqrt().item() / threshold


def failure(output, got):
    """Why `got` is wrong, or None."""
    worst, rms = limit_used(output, got)
    if worst > 1:
        return f"{output.label} is at {worst:.3g} times its limit"
    return f"{output.label} has {rms:.3g} times the RMS error allowed" if rms > 1 else None
