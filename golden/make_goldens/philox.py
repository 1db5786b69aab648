"""uniform and normal, from Philox4x32-10 in Python's integers."""

from collections.abc import Iterator

import mpmath as mp
import numpy as np

from .golden import Golden

WORD = 2**32


def block(key: int, counter: int) -> list[int]:
    c = [counter // WORD**i % WORD for i in range(4)]
    for i in range(10):
        k0, k1 = (key + i * 0x9E3779B9) % WORD, (key // WORD + i * 0xBB67AE85) % WORD
        high0, low0 = divmod(0xD2511F53 * c[0], WORD)
        high1, low1 = divmod(0xCD9E8D57 * c[2], WORD)
        c = [high1 ^ c[1] ^ k0, low1, high0 ^ c[3] ^ k1, low0]
    return c


def normals(words: list[int]) -> list[float]:
    units = [mp.mpf(word % 2**23) / 2**23 for word in words]
    values = []
    for u1, u2 in zip(units[::2], units[1::2], strict=True):
        radius = mp.sqrt(-2 * mp.log(max(u1, mp.mpf("1e-7"))))
        values += [float(radius * mp.sinpi(2 * u2)), float(radius * mp.cospi(2 * u2))]
    return values


def goldens() -> Iterator[Golden]:
    # The published known answer for a zero key and counter.
    assert block(0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    for key, counter in [(1234, 2**64), (2**64 - 1, WORD - 3), (2**63, 2**64 - 3), (7, 2**128 - 3)]:
        words = [word for i in range(9) for word in block(key, counter + i)]
        for dtype, bits in {"float32": 23, "float16": 10, "bfloat16": 7}.items():
            call = f"shape=5,7 key={key} counter={counter % 2**64},{counter // 2**64} dtype={dtype}"
            uniform = np.array(words[:35]) % 2**bits / 2**bits
            yield Golden("uniform", {}, uniform.reshape(5, 7), call)
            yield Golden("normal", {}, np.reshape(normals(words)[:35], (5, 7)), call)
