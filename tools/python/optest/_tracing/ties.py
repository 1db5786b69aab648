"""Finds, for an output that holds the indices of a ranking, which others would be right as well."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .moves import Cast, Moved
from .ranking import Ranked
from .replay import Copy, tensors_in
from .tape import Step, Tape, View

# Each index is followed through the moves under a label, from this number on. What else is moved
# in beside them, such as a padding of -1, is far smaller.
_FIRST_LABEL = 1 << 40
CHOOSING_ARGUMENTS = ("index", "indices", "mask", "condition")


class _Rankings:
    """The arrays of traced_output.h, for every labelled index."""

    def __init__(self) -> None:
        self.parts: dict[str, list[Tensor]] = {"first": [], "last": [], "row": [], "candidates": []}

    def _count(self, name: str) -> int:
        return sum(len(part) for part in self.parts[name])

    def add(self, step: Ranked, keys: Tensor, indices: Tensor) -> Tensor:
        """Gives a label for each of `indices`."""
        chosen = step.with_axis(indices, keys).movedim(step.dim, -1)
        count = chosen.shape[-1]

        def rows(x: Tensor) -> Tensor:
            return x.double().movedim(step.dim, -1).reshape(-1, keys.shape[step.dim])

        # NaN ranks above every number, but wins a minimum too.
        nan = -1e308 if step.name == "min" else 1e308
        ascending = rows(keys).nan_to_num(nan, 1e307, -1e307) * (-1 if step.descending else 1)
        ascending, order = ascending.sort(dim=1, stable=True)
        reach = 0 if step.reach is None else rows(step.reach).gather(1, order)
        low, high = ascending - reach, ascending + reach
        # The j-th value lies between the j-th of the lows and the j-th of the highs.
        least, greatest = (x.sort(1)[0][:, :count].contiguous() for x in (low, high))
        first = torch.searchsorted(high.cummax(1)[0], least)
        later_lows = low.flip(1).cummin(1)[0].flip(1)
        last = torch.searchsorted(later_lows, greatest, right=True) - 1
        if not step.ordered:
            first, last = torch.zeros_like(first), last[:, -1:].expand_as(last)

        order = order[:, : int(last.max()) + 1]
        starts = torch.arange(len(order))[:, None] * order.shape[1] + self._count("candidates")
        labels = torch.arange(chosen.numel()) + (_FIRST_LABEL + self._count("first"))
        found = {"first": first + starts, "last": last + starts, "row": starts.expand_as(first)}
        for name, part in {**found, "candidates": order}.items():
            self.parts[name].append(part.flatten())
        return labels.reshape(chosen.shape).movedim(-1, step.dim).reshape(indices.shape)

    def arrays(self, labels: Tensor) -> dict[str, Tensor]:
        whole = {name: torch.cat(parts) for name, parts in self.parts.items()}
        which = (labels - _FIRST_LABEL).flatten()
        is_index = which >= 0
        which = which.clamp_min(0)
        # An index that was moved to several places is not a repeat of itself.
        place = torch.arange(len(which))
        owner = torch.full_like(whole["row"], -1).index_put_((which[is_index],), place[is_index])
        return {
            "first": whole["first"][which].masked_fill(~is_index, 0).reshape(labels.shape),
            "last": whole["last"][which].masked_fill(~is_index, -1).reshape(labels.shape),
            "row": whole["row"][which].masked_fill(owner[which] != place, -1).reshape(labels.shape),
            "candidates": whole["candidates"],
        }


def tie_arrays(tape: Tape) -> list[dict[str, Tensor]]:
    """For each output; empty for one that holds no such indices."""
    exact, labelled, rankings = Copy(), Copy(), _Rankings()

    def labels_of(view: Any) -> Any:
        if not isinstance(view, View):
            return view
        if view.buffer not in labelled.values:
            labelled.values[view.buffer] = torch.zeros(view.buffer.size, dtype=torch.int64)
        return labelled.read(view)

    for step in tape.steps:
        args = exact.arguments(step)
        exact.execute(step, args)
        if isinstance(step, Ranked) and args[0].dim() and args[0].numel():
            indices = step.results[1]
            _store(labelled, indices, rankings.add(step, args[0], exact.read(indices)))
        elif _moves_indices(step):
            for slot in step.slots:
                entry = step.template[slot]
                if step.names[slot] not in CHOOSING_ARGUMENTS:
                    is_list = isinstance(entry, list)
                    args[slot] = [labels_of(v) for v in entry] if is_list else labels_of(entry)
            moved = args[0].clone() if isinstance(step, Cast) else step.compute(args)
            for view, labels in zip(step.results, tensors_in(moved)):
                _store(labelled, view, labels)
    return [
        rankings.arrays(labelled.read(view))
        if view.buffer in labelled.values and (labelled.read(view) >= _FIRST_LABEL).any()
        else {}
        for view in tape.outputs
    ]


def is_candidate(indices: Tensor, ties: dict[str, Tensor]) -> Tensor:
    # Sorted by index and then by place, the first entry at or after `first` decides.
    count = len(ties["candidates"])
    entries = (ties["candidates"] * count + torch.arange(count)).sort()[0]
    wanted = indices * count + ties["first"]
    found = entries[torch.searchsorted(entries, wanted.contiguous()).clamp_max(count - 1)]
    return (found >= wanted) & (found <= indices * count + ties["last"])


def _store(labelled: Copy, view: View, labels: Tensor) -> None:
    base = torch.empty_strided(view.shape, view.stride, dtype=torch.int64)
    labelled.values[view.buffer] = base.copy_(labels)


def _moves_indices(step: Step) -> bool:
    if not isinstance(step, Moved) or not any(view.buffer.from_ties for view in step.operands):
        return False
    dtype = step.dtype
    return not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)
