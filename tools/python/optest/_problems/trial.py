"""Runs a reference once, to learn whether it takes sizes smaller than its problem's own."""

from __future__ import annotations

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import torch


@contextlib.contextmanager
def trial() -> Iterator[None]:
    """Silent and repeatable. It leaves torch's generator as it was, and swallows exceptions."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(warnings.catch_warnings())
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.suppress(Exception))
        warnings.simplefilter("ignore")
        torch.default_generator.manual_seed(0)
        yield


def elements(value: Any) -> int:
    """Of all the tensors in a nest of lists and tuples."""
    if isinstance(value, (list, tuple)):
        return sum(map(elements, value))
    return value.numel() if isinstance(value, torch.Tensor) else 0
