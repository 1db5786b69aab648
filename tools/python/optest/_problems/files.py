"""Reads the files of a problem, and names the place of whatever is wrong in them."""

from __future__ import annotations

import json
import linecache
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .._protocol import Reply, explain

_KINDS = {dict: "a mapping", list: "a list", str: "text", int: "an integer"}
_REQUIRED: Any = object()


def invalid(place: object, problem: str) -> Reply:
    return Reply("invalid", f"{place}: {problem}")


def read_text(path: Path) -> str:
    """UTF-8, with or without a byte order mark, or the UTF-16 that PowerShell writes."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise invalid(f"can't read {path}", str(error.strerror).lower()) from None
    except UnicodeDecodeError as error:
        raise invalid(path, f"byte {error.start} is not {error.encoding} text") from None
    if not text.strip():
        raise invalid(path, "the file is empty")
    if text.startswith("version https://git-lfs"):
        raise invalid(path, "this is a Git LFS pointer; `git lfs pull` fetches the file")
    return text


def read_json_values(path: Path) -> list[tuple[int, Any]]:
    """Each value of a JSON or JSON Lines file, after the line that it starts on."""
    text, decoder, end = read_text(path), json.JSONDecoder(), 0
    values: list[tuple[int, Any]] = []
    line, counted = 1, 0
    while True:
        start = json.decoder.WHITESPACE.match(text, end).end()  # type: ignore[attr-defined]
        if start == len(text):
            return values
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise invalid(f"{path}:{error.lineno}", f"not JSON: {error.msg}") from None
        except RecursionError:
            raise invalid(f"{path}:{line}", "nested too deeply") from None
        values.append((line, value))


def read_json(path: Path) -> Any:
    (_, value), *others = read_json_values(path)
    if others:
        raise invalid(path, "it holds several JSON values; workloads go after --workloads")
    return value


def read_yaml(path: Path) -> Any:
    try:
        import yaml
    except ImportError:
        raise invalid(
            path, f"reading it needs PyYAML: {sys.executable} -m pip install PyYAML"
        ) from None
    try:
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise invalid(path, f"not YAML: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise invalid(path, "nested too deeply") from None


def field(holder: Any, key: str, kind: type, place: object, default: Any = _REQUIRED) -> Any:
    """`holder[key]`, which must be of that kind. Null counts as absent."""
    if not isinstance(holder, dict):
        raise invalid(place, f"expected a mapping with `{key}`, and found {holder!r:.60}")
    value = holder.get(key)
    if value is None and default is _REQUIRED:
        raise invalid(place, f"`{key}` is missing")
    if value is not None and type(value) is not kind:
        raise invalid(
            place, f"`{key}` must be {_KINDS.get(kind, kind.__name__)}, and is {value!r:.60}"
        )
    return default if value is None else value


def torch_dtype(name: Any) -> torch.dtype | None:
    found = vars(torch).get(name) if isinstance(name, str) else None
    return found if isinstance(found, torch.dtype) else None


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def run_source(source: str, label: str) -> ModuleType:
    """Runs code that is held in a data file, so that tracebacks and `inspect` show its lines."""
    module = ModuleType(f"optest_problem_{len(sys.modules)}")
    module.__file__ = label
    sys.modules[module.__name__] = module
    linecache.cache[label] = (len(source), None, source.splitlines(keepends=True), label)
    try:
        exec(compile(source, label, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise invalid(label, explain(error)) from None
    return module
