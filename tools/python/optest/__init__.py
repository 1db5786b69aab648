"""optest from Python: judge one output, or define an operator of your own."""

from ._compare import assert_correct
from ._operators import operator

__all__ = ["assert_correct", "operator"]
