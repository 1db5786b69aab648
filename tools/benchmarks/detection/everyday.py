"""The test that people write today: ordinary data, a round shape, and PyTorch's assert_close."""

from __future__ import annotations

import inspect
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch

from .catalogue import Array, Kernel
from .faulty import state
from .program import PROGRAM, check


def numpy_type(name: str) -> Any:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def as_torch(x: Any, dtype: str) -> torch.Tensor:
    values = np.asarray(x)
    tensor = torch.from_numpy(
        np.array(values, np.float32 if values.dtype.name == "bfloat16" else None)
    )
    return tensor.to(getattr(torch, dtype))


def export_first_case(kernel: Kernel, folder: Path) -> dict[str, Any]:
    """The plainest case that `check` has for that operator and type."""
    first = check(kernel, "--list", "--emit", str(folder / "cases")).text.splitlines()[0]
    command = [str(PROGRAM), "export", "cases", "--filter", first, "--to", ".", "--format", "bin"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    entry: dict[str, Any] = json.loads((folder / "manifest.json").read_text())["cases"][0]
    return entry


def fails(kernel: Kernel) -> bool:
    assert kernel.function is not None
    with tempfile.TemporaryDirectory() as name:
        entry = export_first_case(kernel, Path(name))

        def load(spec: dict[str, Any]) -> Array:
            return np.fromfile(Path(name, spec["file"]), numpy_type(spec["dtype"])).reshape(
                spec["shape"]
            )

        inputs = [load(spec) for spec in entry["inputs"] if spec]
        golden = load(entry["golden"])

    parameters = inspect.signature(kernel.function).parameters
    keywords = {key: value for key, value in entry["attributes"].items() if key in parameters}
    for key, value in keywords.items():
        keywords[key] = (
            numpy_type(value)
            if key in ("to", "dtype")
            else tuple(value)
            if isinstance(value, list)
            else value
        )
    dtype = entry["output"]["dtype"]
    if "out" in parameters:
        keywords["out"] = np.zeros(entry["output"]["shape"], numpy_type(dtype))
    places = [
        key
        for key, p in parameters.items()
        if key not in keywords and p.kind is p.POSITIONAL_OR_KEYWORD
    ]
    if any(p.kind is p.VAR_POSITIONAL for p in parameters.values()):
        places = [""] * len(inputs)
    state.CACHE.clear()
    try:
        result = kernel.function(*[*inputs, None, None][: len(places)], **keywords)
        torch.testing.assert_close(
            as_torch(keywords.get("out", result), dtype), as_torch(golden, dtype), equal_nan=True
        )
    except NotImplementedError:
        return False
    except Exception:
        return True
    return False
