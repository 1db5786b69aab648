"""The tensors of a FlashInfer or SOL-ExecBench definition, and the workloads that fill them."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from .files import field, invalid, read_json_values, torch_dtype

_ALIASES = {"float4_e2m1": "float4_e2m1fn_x2"}


@dataclass(frozen=True)
class Slot:
    """An input or an output."""

    name: str
    axes: tuple[str, ...] | None  # None for a Python scalar
    dtype: torch.dtype | None  # None where FlashInfer wrote "unknown"
    optional: bool
    param: str | None  # for an output that is written in place, the argument
    description: str

    def shape(self, axes: dict[str, Any]) -> list[int]:
        return [int(axis) if axis.isdigit() else axes[axis] for axis in self.axes or ()]


def parse_slots(document: Any, key: str, axes: dict[str, Any], file: Path) -> list[Slot]:
    slots = []
    for name, entry in field(document, key, dict, file).items():
        place = f"{file}: {key}.{name}"
        shape, dtype = field(entry, "shape", list, place, None), field(entry, "dtype", str, place)
        names = None if shape is None else tuple(map(str, shape))
        if unknown := [axis for axis in names or () if axis not in axes and not axis.isdigit()]:
            raise invalid(place, f"its shape names `{unknown[0]}`, which is not among the axes")
        found = torch_dtype(_ALIASES.get(dtype, dtype))
        if found is None and dtype not in ("unknown", "string", "dtype"):
            raise invalid(place, f"PyTorch has no type `{dtype}`")
        param, description = (
            field(entry, word, str, place, None) for word in ("param", "description")
        )
        slots.append(
            Slot(name, names, found, bool(entry.get("optional")), param, description or "")
        )
    return slots


def drawn(slot: Slot, shape: list[int]) -> torch.Tensor:
    """Random data. SOL-ExecBench gives some names a range, on which its kernels may rely."""
    dtype, name, about = slot.dtype, slot.name, slot.description.lower()
    assert dtype is not None
    if dtype is torch.bool:
        return torch.randint(0, 2, shape).bool()
    if not dtype.is_floating_point:
        limits = torch.iinfo(dtype)
        return torch.randint(max(limits.min, -1024), min(limits.max + 1, 1024), shape).to(dtype)
    if "float4" in str(dtype):
        return torch.randint(0, 256, (*shape[:-1], shape[-1] // 2), dtype=torch.uint8).view(dtype)
    is_square = len(shape) > 1 and shape[-1] == shape[-2]
    if dtype.itemsize == 1:
        values = torch.randn(shape).clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    elif is_square and (
        name in ("attention_mask", "causal_mask")
        or ("attention mask" in about and "causal" in about)
    ):
        values = torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu(1)
    elif re.fullmatch(r"(x|text|aspect_ratio|drop|attention)_mask", name) or (
        name.endswith("_mask") and re.search(r"binary|0, 1|0 or 1|for valid|for masked", about)
    ):
        values = torch.randint(0, 2, shape)
    elif re.fullmatch(r"(rope_)?(cos|sin)(_cached)?", name):
        values = torch.rand(shape) * 2 - 1
    elif re.search(r"(^|_)(r?std|var|variance)\d*$", name):
        values = torch.randn(shape).abs() + 0.1
    elif name in ("A", "A_log", "g") and "decay" in about:
        values = torch.rand(shape) * -5 - 0.001
    elif name == "A_cumsum":
        values = (torch.rand(shape) * -0.1).cumsum(-1)
    elif re.fullmatch(r"(attn|attention|routing)_weights", name):
        values = torch.randn(shape).softmax(-1)
    elif len(shape) > 1 and re.search(r"(^|_)(weights?|projs?)\d*$", name):
        values = torch.randn(shape) / math.sqrt(max(shape[-1], 1))
    else:
        values = torch.randn(shape)
    return values.to(dtype)


@dataclass(frozen=True)
class Workload:
    line: int
    axes: dict[str, int]
    scalars: dict[str, Any]
    stored: dict[str, tuple[Path, str]]  # the file and key of each input that has its data in one
    random: frozenset[str]


def read_workloads(
    path: Path, definition: str, axes: list[str], inputs: list[str]
) -> tuple[list[Workload], list[str]]:
    """Those that can run, and the reason for each that can't. `axes` are those it may set."""
    workloads, skipped = [], []
    for line, value in read_json_values(path):
        place = f"{path}:{line}"
        for row in value if isinstance(value, list) else [value]:
            # FlashInfer wraps a workload in a trace, which names its definition.
            if (named := field(row, "definition", str, place, definition)) != definition:
                skipped.append(f"{place} is for {named}")
                continue
            try:
                workloads.append(
                    _workload(field(row, "workload", dict, place, row), path, line, axes, inputs)
                )
            except FileNotFoundError as error:
                skipped.append(f"{place} needs {error}, which is not there")
    if not workloads:
        raise invalid(path, f"no workload can run: {skipped[0] if skipped else 'it lists none'}")
    return workloads, skipped


def _workload(row: Any, path: Path, line: int, axes: list[str], inputs: list[str]) -> Workload:
    place = f"{path}:{line}"
    values = field(row, "axes", dict, place)
    for axis in values:
        if axis not in axes:
            raise invalid(place, f"the definition has no axis `{axis}`")
        if field(values, axis, int, place) < 0:
            raise invalid(place, f"the axis `{axis}` is negative")
    scalars, stored, random = {}, {}, set()
    for name, source in field(row, "inputs", dict, place, {}).items():
        if name not in inputs:
            raise invalid(place, f"the definition has no input `{name}`")
        where = f"{place}: {name}"
        kind = field(source, "type", str, where)
        if kind == "scalar":
            if not isinstance(source.get("value"), (int, float, str)):
                raise invalid(where, "a scalar needs a number as its `value`")
            scalars[name] = source["value"]
        elif kind == "safetensors":
            stored[name] = (
                _blob(path, field(source, "path", str, where)),
                field(source, "tensor_key", str, where),
            )
        elif kind == "random":
            random.add(name)
        elif kind != "custom":
            raise invalid(where, f"`{kind}` is not random, scalar, safetensors or custom")
    return Workload(line, values, scalars, stored, frozenset(random))


def _blob(workloads: Path, name: str) -> Path:
    """Paths start at the data set's root, which is some folder above the workloads."""
    for root in (*workloads.resolve().parents, Path.cwd()):
        if (root / name).is_file():
            return root / name
    raise FileNotFoundError(name)


def load_stored(slot: Slot, file: Path, key: str, shape: list[int]) -> torch.Tensor:
    try:
        from safetensors import safe_open

        with safe_open(str(file), "pt") as tensors:
            tensor: torch.Tensor = tensors.get_tensor(key)
    except Exception as error:
        raise invalid(file, f"can't read `{key}`: {error}") from None
    if list(tensor.shape) != shape or slot.dtype not in (None, tensor.dtype):
        found = f"{tensor.dtype} {list(tensor.shape)}"
        raise invalid(file, f"`{key}` is {found}, and {slot.name} must be {slot.dtype} {shape}")
    return tensor.clone()
