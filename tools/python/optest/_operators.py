"""The decorator that defines an operator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Function = Callable[..., Any]


@dataclass(frozen=True)
class Operator:
    reference: Function
    baseline: Function

    @property
    def name(self) -> str:
        return self.reference.__name__.lower()

    def __call__(self, *inputs: Any, **attributes: Any) -> Any:
        return self.reference(*inputs, **attributes)


def operator(*, baseline: Function) -> Callable[[Function], Operator]:
    """Makes the decorated function the float64 reference of an operator of the same name.

    Its parameters without a default are the inputs, and those that default to None are optional
    inputs. The rest are attributes: bools, ints, floats, strings or tuples of ints.

    `baseline` takes the same arguments in the case's own type, and computes as a sound kernel
    would. The threshold follows from the two; docs/your-kernel.md says how.
    """
    return lambda reference: Operator(reference, baseline)
