"""Makes the arguments of a FlashInfer or SOL-ExecBench definition."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .._problem import Sizes
from .axes import Axes
from .workloads import Slot, Workload, drawn, load_stored


@dataclass
class Inputs:
    """Each comes from a stored file, a workload's scalar, the problem's code, or else a draw."""

    slots: list[Slot]
    axes: Axes
    workloads: list[Workload]
    custom: Callable[..., Any] | None  # SOL's custom_inputs_entrypoint
    init: Callable[..., Any] | None  # FlashInfer's
    fallbacks: dict[str, Any]  # for those that nothing else gives

    def make(self, sizes: Sizes) -> list[Any]:
        workload = (
            self.workloads[int(str(sizes.get("workload", 1))) - 1] if self.workloads else None
        )
        if workload is not None and "workload" in sizes:
            sizes = {**workload.axes, **workload.scalars, **sizes}
        axes = self.axes.resolved(sizes)
        values: dict[str, Any] = {
            s.name: sizes[s.name] for s in self.slots if s.axes is None and s.name in sizes
        }
        made = {}
        if self.custom is not None:
            made = self.custom({**axes, **values}, torch.device("cpu"))
        elif self.init is not None and workload is None:
            made = self._from_init(self.init, axes)
        for slot in self.slots:
            if workload is not None and slot.name in workload.stored:
                values[slot.name] = load_stored(slot, *workload.stored[slot.name], slot.shape(axes))
            elif slot.name in values:
                continue
            elif slot.name in made and not (workload and slot.name in workload.random):
                values[slot.name] = made[slot.name]
            elif slot.axes is None and slot.name in axes:
                values[slot.name] = axes[slot.name]
            elif slot.name in self.fallbacks:
                values[slot.name] = self.fallbacks[slot.name]
            elif slot.axes is None or slot.dtype is None:
                raise LookupError(f"nothing gives a value for `{slot.name}`; pass --workloads FILE")
            else:
                values[slot.name] = drawn(slot, slot.shape(axes))
        if not made:
            self.axes.check({**axes, **values})
        return [values[slot.name] for slot in self.slots]

    def _from_init(self, init: Callable[..., Any], axes: dict[str, Any]) -> dict[str, Any]:
        """It names its results as FlashInfer's functions do, which is not always as the inputs."""
        offered = {**axes, "device": "cpu", "seed": random.getrandbits(31)}
        parameters = inspect.signature(init).parameters
        left = list(_flattened("", init(**{k: v for k, v in offered.items() if k in parameters})))
        found: dict[str, Any] = {}
        tests: list[Callable[[Slot, str], bool]] = [
            lambda slot, key: slot.name == key,
            lambda slot, key: slot.name.endswith(f"_{key}") or key.endswith(f"_{slot.name}"),
            lambda slot, key: slot.axes is not None and not slot.optional,
        ]
        for test in tests:
            for slot in self.slots:
                for position, (key, value) in enumerate(left):
                    is_named = test is tests[0] or self._fits(slot, value, axes)
                    if slot.name not in found and is_named and test(slot, key):
                        found[slot.name] = left.pop(position)[1]
                        break
        axes.update(bound_axes(self.slots, [found.get(slot.name) for slot in self.slots]))
        return found

    def _fits(self, slot: Slot, value: Any, axes: dict[str, Any]) -> bool:
        if slot.axes is None or not isinstance(value, torch.Tensor):
            return slot.axes is None and not isinstance(value, torch.Tensor)
        fixed = all(
            n == axes[a] for a, n in zip(slot.axes, value.shape) if a in self.axes.constants
        )
        return fixed and value.dim() == len(slot.axes) and slot.dtype in (None, value.dtype)


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(name, item)
    elif isinstance(value, tuple) and all(isinstance(item, torch.Tensor) for item in value):
        for position, item in enumerate(value):
            yield f"{key}[{position}]", item
    else:
        yield key, value


def bound_axes(slots: list[Slot], values: Any) -> dict[str, int]:
    """The axes, as the shapes of those arguments have them."""
    return {
        axis: extent
        for slot, value in zip(slots, values)
        if isinstance(value, torch.Tensor)
        and value.dim() == len(slot.axes or ())
        and "float4" not in str(value.dtype)
        for axis, extent in zip(slot.axes or (), value.shape)
    }
