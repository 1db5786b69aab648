"""Other people's problem formats, read as they are."""

from __future__ import annotations

from pathlib import Path
from types import ModuleType

from .._problem import Problem
from .cann_bench import CannTask
from .definition import Definition
from .files import invalid
from .kernel_bench import KernelBenchProblem


def load(
    path: Path, name: str | None, workloads: Path | None, module: ModuleType | None
) -> Problem | None:
    """None if `path` is in none of the formats. `module` is that of a Python file, already run."""
    if path.is_dir() and (path / "definition.json").exists():
        path = path / "definition.json"
    if path.suffix.lower() == ".json":
        return Definition(path, name, workloads)
    if workloads is not None:
        raise invalid("--workloads", f"it serves a definition.json, and {path} is none")
    if path.is_dir():
        return CannTask(path, name)
    if path.name in ("proto.yaml", "cases.yaml"):
        return CannTask(path.parent, name)
    if module is not None and KernelBenchProblem.fits(module, name):
        return KernelBenchProblem(path, module, name or "Model")
    return None
