"""A FlashInfer or SOL-ExecBench solution.json: source files, and the function to call."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

from .._problem import find
from .._worker import load_module
from .files import field, invalid, read_json


def load_solution(path: Path, name: str | None) -> tuple[Any, ModuleType]:
    document = read_json(path)
    entry_point = field(field(document, "spec", dict, path), "entry_point", str, f"{path}: spec")
    file, _, function = entry_point.partition("::")
    if not file.endswith(".py"):
        remedy = "build it, and give --kernel a Python file that calls it"
        raise invalid(path, f"its entry point {file} is not Python; {remedy}")
    sources = {}
    for source in field(document, "sources", list, path):
        relative = Path(field(source, "path", str, f"{path}: sources"))
        if relative.is_absolute() or ".." in relative.parts or not relative.parts:
            raise invalid(path, f"the source {relative} lies outside the solution")
        content, beside = (
            field(source, "content", str, f"{path}: {relative}", ""),
            path.parent / relative,
        )
        if not content and "content" not in source and not beside.is_file():
            raise invalid(path, f"the source {relative} has no content, and is not beside it")
        sources[relative] = (
            beside.read_bytes() if not content and beside.is_file() else content.encode()
        )
    if Path(file) not in sources:
        raise invalid(path, f"its entry point {file} is not among its sources")
    module = load_module(str(_folder_with(sources, path.parent) / file))
    return find(module, name or function or "run", "--kernel"), module


def _holds(folder: Path, sources: dict[Path, bytes]) -> bool:
    files = {folder / name: text for name, text in sources.items()}
    return all(file.is_file() and file.read_bytes() == text for file, text in files.items())


def _folder_with(sources: dict[Path, bytes], own: Path) -> Path:
    """The solution's own folder if the files are there, or else a temporary one.

    That one outlasts the run, as tracebacks point into it. It is named after its contents, so
    that every worker and every later run finds the same.
    """
    if _holds(own, sources):
        return own
    digest = hashlib.sha256(repr((os.getuid(), sources)).encode()).hexdigest()[:16]
    kept = Path(tempfile.gettempdir(), f"optest-solution-{digest}")
    if kept.exists() and kept.lstat().st_uid == os.getuid() and _holds(kept, sources):
        return kept
    folder = Path(tempfile.mkdtemp(prefix="optest-solution-"))
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)
    with contextlib.suppress(OSError):  # The name is taken.
        return folder.rename(kept)
    return folder
