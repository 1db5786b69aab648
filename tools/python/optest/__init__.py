"""optest from Python: check a kernel, audit a model, judge one output, or define an operator."""

from ._audit import audit
from ._check import check
from ._compare import assert_correct
from ._operators import operator

__all__ = ["assert_correct", "audit", "check", "operator"]
