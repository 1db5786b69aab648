"""optest from Python: check a kernel, judge one output, or define an operator of your own."""

from ._check import check
from ._compare import assert_correct
from ._operators import operator

__all__ = ["assert_correct", "check", "operator"]
