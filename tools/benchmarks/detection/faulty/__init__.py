"""Kernels with one fault each, by kind. Importing this package lists them in the catalogue."""

from . import integers, layouts, numerics, randoms, special_values, state, tails

__all__ = ["integers", "layouts", "numerics", "randoms", "special_values", "state", "tails"]
