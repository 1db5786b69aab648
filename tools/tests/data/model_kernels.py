"""NumPy kernels for the operators of today's models. $VARIANT picks a rounding or a fault."""

import os

import ml_dtypes
import numpy as np

VARIANT = os.environ.get("VARIANT", "")
np.seterr(all="ignore")


def wide(x):
    return x.astype(np.float32)


def stored(x, like, *variants):
    return wide(x.astype(like.dtype)) if VARIANT in variants else x


def weighted(scores, v):
    top = scores.max(-1, keepdims=True, initial=-np.inf)
    if VARIANT != "masked_row_is_nan":
        top = np.where(top == -np.inf, 0, top)
    shares = np.exp(scores - (0 if VARIANT == "no_shift" else top))
    total = shares.sum(-1, keepdims=True)
    divisor = np.where(total == 0, 1, total)
    if VARIANT == "narrow_accumulator":
        output = np.zeros((*shares.shape[:-1], v.shape[-1]), v.dtype)
        for first in range(0, v.shape[-2], 16):
            part = slice(first, first + 16)
            output += ((shares / divisor)[..., part] @ wide(v)[..., part, :]).astype(v.dtype)
    elif VARIANT == "normalised_shares":
        output = stored(shares / divisor, v, VARIANT) @ wide(v)
    else:
        output = stored(shares, v, "shares", "all") @ wide(v) / divisor
    return output, (np.log(total) + (0 if VARIANT == "no_shift" else top))[..., 0]


def attention(q, k, v, mask, scale, causal, window_left, window_right, softcap):
    heads = np.arange(q.shape[1])
    heads = heads % k.shape[1] if VARIANT == "key_head" else heads // (q.shape[1] // k.shape[1])
    k, v = k[:, heads], v[:, heads]
    root = np.float32(np.sqrt(scale))
    left, right = (stored(wide(x) * root, x, "scaled_factors", "all") for x in (q, k))
    scores = stored(left @ right.swapaxes(-1, -2), q, "narrow_scores")
    if softcap and not (VARIANT == "no_cap_with_mask" and mask is not None):
        scores = softcap * np.tanh(scores / softcap)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + wide(mask)
    rows, keys = scores.shape[2:]
    offsets = np.arange(keys) - np.arange(rows)[:, None]
    if causal == "bottom_right" and VARIANT != "always_top_left":
        offsets -= keys - rows
    reach = 0 if causal != "none" else window_right
    hidden = (offsets < -window_left + (VARIANT == "short_window")) & (window_left >= 0)
    scores = np.where(hidden | ((offsets > reach) & (reach >= 0)), -np.inf, scores)
    output, lse = weighted(scores, v)
    if VARIANT in ("split", "all"):
        parts = [
            weighted(scores[..., i : i + 100], v[:, :, i : i + 100]) for i in range(0, keys, 100)
        ]
        factors = [np.exp(part - np.where(lse == -np.inf, 0, lse))[..., None] for _, part in parts]
        output = sum(
            (stored(o, v, VARIANT) * f for (o, _), f in zip(parts, factors, strict=False)),
            0 * output,
        )
    return output.astype(q.dtype), lse / np.float32(np.log(2)) if VARIANT == "base_2" else lse


def paged_attention(q, k_cache, v_cache, block_table, lengths, scale):
    output = np.zeros_like(q)
    page, group = k_cache.shape[1], q.shape[1] // k_cache.shape[2]
    for i, length in enumerate(lengths):
        count = -(-length // page)
        k, v = (
            cache[block_table[i, :count]]
            .reshape(-1, *cache.shape[2:])
            .swapaxes(0, 1)
            .repeat(group, 0)
            for cache in (k_cache, v_cache)
        )
        if VARIANT == "full_page_lost" and length % page == 0:
            length = max(length - page, 0)
        scores = wide(q[i, :, None]) @ wide(k).swapaxes(1, 2) * np.float32(scale)
        scores[..., length:] = -np.inf
        live = slice(None) if VARIANT == "dead_slots" else slice(length)
        output[i] = weighted(scores[..., live], v[:, live])[0][:, 0]
    return output


def rope(x, cos, sin, positions, interleaved):
    if positions is not None:
        rows = positions % 65536 if VARIANT == "narrow_positions" else positions
        cos, sin = cos[rows], sin[rows]
    cos, sin, pairs = wide(cos)[:, None], wide(sin)[:, None], cos.shape[-1]
    first = np.arange(pairs) * 2 if interleaved else np.arange(pairs)
    second = first + (1 if interleaved else pairs)
    y = np.zeros_like(x) if VARIANT == "no_pass_through" else x.copy()
    a, b = wide(x[..., first]), wide(x[..., second])
    y[..., first] = stored(a * cos, x, "products") - stored(b * sin, x, "products")
    y[..., second] = stored(b * cos, x, "products") + stored(a * sin, x, "products")
    return y


def swiglu(x):
    gate, factor = np.split(wide(x), 2, -1)
    active = gate / stored(1 + np.exp(-gate), x, "narrow_denominator")
    return (stored(active, x, "activation") * factor).astype(x.dtype)


def quantize(x, scale, zero_point, to, axis, block_size):
    def spread(entries):
        if block_size:
            return wide(entries).repeat(block_size, axis).take(range(x.shape[axis]), axis)
        return (
            wide(entries).reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))
            if entries.ndim
            else wide(entries)
        )

    if to.name not in ("int8", "uint8"):
        raise NotImplementedError("only 8-bit integers")
    zero = 0 if zero_point is None else spread(zero_point)
    quotient = wide(x) * (1 / spread(scale)) if VARIANT == "reciprocal" else wide(x) / spread(scale)
    codes = np.floor(quotient + 0.5) + zero if VARIANT == "ties_up" else np.rint(quotient) + zero
    if VARIANT == "shift_first":
        codes = np.rint(quotient + zero)
    return np.clip(codes, np.iinfo(to).min, np.iinfo(to).max).astype(to)


def mx_quantize(x, to, block_size, scale_rounding):
    greatest, length = float(ml_dtypes.finfo(to).max), x.shape[-1]
    size = min(block_size or length, length)
    amax = np.maximum.reduceat(np.abs(x.astype(float)), range(0, length, size), -1)
    exponent = np.floor(np.log2(amax) + 0.5 * (VARIANT == "nearest_scale")) - np.floor(
        np.log2(greatest)
    )
    if scale_rounding == "up":
        exponent = np.ceil(np.log2(amax / greatest))
    scale = 2 ** np.maximum(exponent, -127)
    codes = x.astype(float) / scale.repeat(size, -1)[..., :length]
    if VARIANT != "no_saturation":
        codes = codes.clip(-greatest, greatest)
    return codes.astype(to), scale.astype(ml_dtypes.float8_e8m0fnu)


def moe_gate(logits, k, renormalize):
    shares = np.exp(wide(logits) - wide(logits).max(-1, keepdims=True))
    shares /= shares.sum(-1, keepdims=True)
    experts = np.argsort(-stored(shares, logits, "narrow_ranking"), -1)[..., :k]
    weights = np.take_along_axis(shares, experts, -1)
    if renormalize or VARIANT == "always_renormalizes":
        weights /= weights.sum(-1, keepdims=True)
    return weights.astype(logits.dtype), experts


def index_add(x, index, source, axis, alpha):
    y = x.copy() if VARIANT == "narrow_sum" else wide(x)
    targets, terms = np.moveaxis(y, axis, 0), np.moveaxis(wide(source) * alpha, axis, 0)
    if VARIANT == "last_wins":
        targets[index] += terms
    else:
        np.add.at(targets, index, terms)
    return y.astype(x.dtype)


def grouped_matmul(a, b, group_sizes):
    sizes = group_sizes[group_sizes > 0] if VARIANT == "skips_empty" else group_sizes
    parts = np.split(wide(a), np.cumsum(sizes)[:-1])
    return np.concatenate(
        [rows @ wide(matrix) for rows, matrix in zip(parts, b, strict=False)]
    ).astype(a.dtype)
