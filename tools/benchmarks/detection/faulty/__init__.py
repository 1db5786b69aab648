"""Kernels with one fault each, by kind. Importing this package lists them in the catalogue."""

from . import fast_paths, integers, layouts, numerics, randoms, special_values, state, tails

__all__ = [
    "fast_paths",
    "integers",
    "layouts",
    "numerics",
    "randoms",
    "special_values",
    "state",
    "tails",
]
