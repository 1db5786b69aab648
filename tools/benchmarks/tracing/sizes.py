"""The sizes of an `inputs` function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any


def defaults(inputs: Callable[..., Any]) -> dict[str, Any]:
    parameters = list(inspect.signature(inputs).parameters.values())[1:]
    return {parameter.name: parameter.default for parameter in parameters}


def usual_sizes(inputs: Callable[..., Any]) -> dict[str, Any]:
    return {name: x[0] if isinstance(x, tuple) else x for name, x in defaults(inputs).items()}
