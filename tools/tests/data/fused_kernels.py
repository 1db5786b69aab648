"""dynamic_quantize, topk and cache_write in NumPy. $VARIANT picks another formula, or a fault."""

import os

import ml_dtypes
import numpy as np

VARIANT = os.environ.get("VARIANT", "")
np.seterr(all="ignore")


def quotients(x, amax, scale, greatest):
    if VARIANT == "times_reciprocal":
        return x * (1 / scale)
    if VARIANT == "times_inverse_scale":
        return x * (greatest / amax)
    if VARIANT == "normalised_first":
        return x / amax * greatest
    if VARIANT == "float16_quotient":
        return (x / scale).astype(np.float16).astype(np.float32)
    return x / scale


def integer_codes(q):
    if VARIANT == "truncates":
        return np.trunc(q)
    if VARIANT == "ties_away":
        return np.trunc(q.astype(float) + np.copysign(0.5, q))
    return np.rint(q)


def quantize_block(x, to):
    is_integer = to.name.startswith("int")
    limits = ml_dtypes.iinfo(to) if is_integer else ml_dtypes.finfo(to)
    greatest = np.float32(limits.max)
    measured = x[..., :128] if VARIANT == "first_tile_only" else x
    amax = np.abs(measured).max(-1, keepdims=True)
    if VARIANT == "signed_maximum":
        amax = np.abs(x.max(-1, keepdims=True))
    scale = amax * (1 / greatest) if VARIANT == "times_reciprocal" else amax / greatest
    if VARIANT == "one_past_greatest":
        scale = amax / (greatest + 1)
    if VARIANT == "zero_gives_one":
        scale = np.where(scale == 0, np.float32(1), scale)
    q = quotients(x, amax, scale, greatest)
    if VARIANT != "divides_by_zero":
        q = np.where(scale == 0, 0, q)
    q = np.clip(q, -greatest, greatest)
    return (integer_codes(q) if is_integer else q).astype(to), scale


def dynamic_quantize(x, to, block_size):
    if to.name == "hifloat8":
        raise NotImplementedError("ml_dtypes has no hifloat8")
    step = block_size or x.shape[-1]
    x = x.astype(np.float32)
    blocks = [quantize_block(x[..., i : i + step], to) for i in range(0, x.shape[-1], step)]
    return tuple(np.concatenate(parts, -1) for parts in zip(*blocks, strict=True))


def topk(x, k, axis, largest):
    lines = np.moveaxis(x, axis, -1)
    keys = lines if x.dtype.kind in "iu" else lines.astype(np.float32)
    # A stable ascending order, read backwards, puts the last of equals first.
    order = np.argsort(keys, -1, kind="stable")
    if largest and VARIANT == "first_of_equals":
        order = lines.shape[-1] - 1 - np.argsort(keys[..., ::-1], -1, kind="stable")
    if VARIANT == "loses_the_tail" and k <= 128:
        order = np.argsort(keys[..., :128], -1, kind="stable")
    indices = (order[..., ::-1] if largest else order)[..., :k]
    values = np.take_along_axis(lines, indices, -1)
    if VARIANT == "looks_up_each_value" and values.size:
        same = values[..., :, None] == lines[..., None, :]
        indices = np.where(same.any(-1), same.argmax(-1), indices)
    if VARIANT == "index_within_tile":
        indices = indices % 128
    if VARIANT == "float16_values":
        values = values.astype(np.float16).astype(x.dtype)
    return np.moveaxis(values, -1, axis), np.moveaxis(indices, -1, axis).astype(np.int64)


def cache_write(cache, x, slots):
    page = cache.shape[1]
    rows = np.arange(len(slots)) if VARIANT == "minus_one_wraps" else np.flatnonzero(slots >= 0)
    targets = slots[rows]
    if VARIANT == "narrow_slots":
        targets = targets & 0xFFFF
    if VARIANT == "clears_the_page":
        cache[targets // page] = 0
    if VARIANT == "next_slot_too":
        cache[targets // page, (targets + 1) % page] = x[rows]
    cache[targets // page, targets % page] = x[rows]
