"""A problem's sizes as run-op-test has them: as text."""

from __future__ import annotations

from collections.abc import Mapping

import torch

from .._problem import Problem, Sizes
from .._protocol import Message, Reply


def outline_of(problem: Problem) -> Message:
    return {
        "name": problem.name,
        "dtypes": list(problem.dtypes),
        "only_dtypes": problem.only_dtypes,
        "kernel_may_fix_sizes": problem.kernel_may_fix_sizes,
        "notes": list(problem.notes),
        "files": list(problem.files),
    }


def sizes_of(problem: Problem, dtype: torch.dtype) -> Message:
    sizes = problem.sizes_for(dtype)
    return {
        "sizes": [
            {"name": size.name, "usual": str(size.usual), "allowed": list(map(str, size.allowed))}
            for size in sizes
        ],
        "given": [
            {size.name: str(point.get(size.name, size.usual)) for size in sizes}
            for point in problem.given_for(dtype)
        ],
        "notes": list(problem.notes),
    }


def type_named(name: str) -> torch.dtype:
    dtype = getattr(torch, name, None)
    if not isinstance(dtype, torch.dtype):
        raise Reply("invalid", f"PyTorch has no type {name}")
    return dtype


def sizes_from(problem: Problem, dtype: torch.dtype, texts: Mapping[str, str]) -> Sizes:
    """A size that `texts` leaves out has its usual value."""
    declared, points = problem.sizes_for(dtype), problem.given_for(dtype)
    if unknown := set(texts) - {size.name for size in declared}:
        raise Reply("invalid", f"{problem.name} has no size {min(unknown)}")
    sizes = {}
    for size in declared:
        given = [point[size.name] for point in points if size.name in point]
        known = {str(value): value for value in (*given, *size.allowed, size.usual)}
        text = texts.get(size.name, str(size.usual))
        if text not in known and (size.allowed or not text.isdecimal()):
            raise Reply("invalid", f"{size.name} can't be {text}")
        sizes[size.name] = known[text] if text in known else int(text)
    return sizes
