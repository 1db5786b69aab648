"""Prints the coefficients that ops/common/ uses, highest power first.

Each is a Chebyshev fit, computed with mpmath. Run it to check or refit them.
"""

from collections.abc import Callable

import mpmath as mp
import numpy as np


def fit(
    name: str,
    function: Callable[[mp.mpf], mp.mpf],
    ends: list[float],
    terms: int,
    double: bool = False,
) -> None:
    coefficients, error = mp.chebyfit(function, ends, terms, error=True)
    literals = ", ".join(
        repr(float(c)) if double else f"{np.float32(float(c))!s}F" for c in coefficients
    )
    print(f"{name} (error {float(error):.1e}):\n  {literals}")


def over_root(function: Callable[[mp.mpf], mp.mpf]) -> Callable[[mp.mpf], mp.mpf]:
    """An odd function f as f(x) / x, in terms of x squared."""

    def even(square: mp.mpf) -> mp.mpf:
        x = mp.sqrt(square) + mp.mpf("1e-30")
        return function(x) / x

    return even


def scaled_erfc(s: mp.mpf) -> mp.mpf:
    """erfc(x) exp(x^2) / t, where t = 2 / (2 + x) = s + 1/2."""
    t = s + 0.5
    x = 2 / t - 2
    return mp.erfc(x) * mp.exp(x * x) / t


def main() -> None:
    mp.mp.dps = 80
    tiny = mp.mpf("1e-30")
    fit("lgamma(2 + f) / f", lambda f: mp.loggamma(2 + f + tiny) / (f + tiny), [0, 1], 9)
    fit("sin(pi f) / (pi f), in f^2", over_root(lambda f: mp.sinpi(f) / mp.pi), [0, 0.25], 6)
    fit("erf(x) / x, in x^2", over_root(mp.erf), [0, 1], 7)
    fit("erfc(x) exp(x^2) / t, in t - 1/2", scaled_erfc, [0.16 - 0.5, 0.5], 12)
    fit(
        "(exp(r) - 1 - r) / r^2",
        lambda r: (mp.expm1(r) - r) / r**2,
        [-0.3466, 0.3466],
        10,
        double=True,
    )


if __name__ == "__main__":
    main()
