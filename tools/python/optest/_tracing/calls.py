"""Calls a reference or a kernel, and lists what it gave in one fixed order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Optional

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

Function = Callable[..., Any]
Upstream = Optional[Sequence[Optional[Tensor]]]

_NUMBER_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float32}


@dataclass(frozen=True)
class Value:
    kind: str  # "result", "argument" or "gradient"
    position: int  # in the flattened results, or the flattened arguments and then the parameters
    tensor: Tensor


def run(
    function: Function,
    args: Sequence[Any],
    upstream: Upstream = None,
    parameters: Sequence[Tensor] = (),
    written: Iterable[int] = (),
) -> list[Value]:
    """The results, then the arguments at the positions `written`, then any gradients."""
    with torch.set_grad_enabled(upstream is not None or torch.is_grad_enabled()):
        returned = function(*args)
    results = [_as_tensor(leaf) for leaf in tree_leaves(returned) if leaf is not None]
    leaves = tree_leaves(args)
    values = [Value("result", i, result) for i, result in enumerate(results)]
    values += [Value("argument", i, leaves[i]) for i in sorted(written)]
    if upstream is not None:
        values += gradients(results, upstream, [*leaves, *parameters])
    return [Value(value.kind, value.position, _as_real(value.tensor)) for value in values]


def gradients(
    results: Sequence[Tensor], upstream: Sequence[Tensor | None], leaves: Sequence[Any]
) -> list[Value]:
    sources = {i: x for i, x in enumerate(leaves) if isinstance(x, Tensor) and x.requires_grad}
    pairs = [(y, dy) for y, dy in zip(results, upstream) if dy is not None and y.requires_grad]
    found: Sequence[Tensor | None] = [None] * len(sources)
    if pairs and sources:
        ends, weights = zip(*pairs)
        # Summing y * dy would add noise of its own, so the weights go in as they are.
        found = torch.autograd.grad(ends, list(sources.values()), weights, allow_unused=True)
    return [
        Value("gradient", i, torch.zeros_like(x) if gradient is None else gradient)
        for (i, x), gradient in zip(sources.items(), found)
    ]


def cloned(args: Sequence[Any]) -> Sequence[Any]:
    """Copies of the tensors, with the same strides, sharing memory where the originals do."""
    storages: dict[int, torch.UntypedStorage] = {}

    def clone(x: Tensor) -> Tensor:
        storage = x.untyped_storage()
        if storage._cdata not in storages:
            storages[storage._cdata] = storage.clone()
        copy = torch.empty(0, dtype=x.dtype)
        copy.set_(storages[storage._cdata], x.storage_offset(), x.shape, x.stride())
        return (copy.conj() if x.is_conj() else copy).requires_grad_(x.requires_grad)

    copies: Sequence[Any] = tree_map_only(Tensor, clone, tuple(args))
    return copies


def _as_tensor(result: Any) -> Tensor:
    if isinstance(result, Tensor):
        return result
    if type(result) not in _NUMBER_TYPES:
        raise TypeError(f"a result is a {type(result).__name__}, not a tensor or a number")
    return torch.full((), result, dtype=_NUMBER_TYPES[type(result)])


def _as_real(x: Tensor) -> Tensor:
    return torch.view_as_real(x.detach().resolve_conj()) if x.is_complex() else x.detach()
