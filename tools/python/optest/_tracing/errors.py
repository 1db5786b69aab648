"""The error for a reference that gives no limits, worded for the person who wrote it."""

from __future__ import annotations

import traceback

from . import calls


class CannotTrace(Exception):
    """The reference runs, but its limits can't be derived. The kernel is not to blame."""

    def __init__(self, problem: str, remedy: str, operation: str = "", random: bool = False):
        super().__init__(f"{problem}\n{_line_of_reference()}{remedy}")
        self.operation = operation
        self.random = random


def unknown_operation(name: str, reason: str = "") -> CannotTrace:
    return CannotTrace(
        f"the reference uses {name}, whose rounding errors we can't account for"
        + (f" ({reason})" if reason else ""),
        "Write that step with ordinary PyTorch operators, or compute it in `inputs` and pass the "
        "result as an argument.",
        name,
    )


def random_reference(name: str = "") -> CannotTrace:
    return CannotTrace(
        f"the reference is random: it calls {name}"
        if name
        else "the reference is random: two runs on the same arguments gave different results",
        "Draw the random numbers in `inputs` and pass them as an argument, or switch dropout off "
        "with eval().",
        name,
        random=True,
    )


def _line_of_reference() -> str:
    """The innermost line of the user's own code that is running, as a traceback shows it."""
    for frame, line in traceback.walk_stack(None):
        if frame.f_code is calls.gradients.__code__:
            return "  in the reference's backward pass\n"
        if frame.f_code is calls.run.__code__ or frame.f_globals.get("__name__") == _TRACER:
            break
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in ("torch", "optest"):
            return "".join(traceback.StackSummary.extract(iter([(frame, line)])).format())
    return ""


_TRACER = f"{__package__}.tracer"
