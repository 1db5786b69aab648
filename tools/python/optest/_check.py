"""optest.check, which runs `run-op-test check` on objects of the calling process."""

from __future__ import annotations

import functools
import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._compare import attribute_text, find_program


@dataclass(frozen=True, repr=False)
class Results:
    """Of a check that passed."""

    text: str  # what the command prints
    cases: list[dict[str, Any]]  # as `run-op-test report --json` gives them

    @property
    def passed(self) -> int:
        return sum(case["status"] == "PASSED" for case in self.cases)

    @property
    def skipped(self) -> int:
        return sum(case["status"] == "SKIPPED" for case in self.cases)

    def __repr__(self) -> str:
        return self.text


def check(
    kernel: Callable[..., Any],
    reference: Callable[..., Any] | str,
    inputs: Callable[..., Any] | Sequence[Any] | None = None,
    *,
    dtypes: Sequence[Any] | None = None,
    device: Any = None,
    backward: bool = False,
    sizes: Mapping[str, Any] | None = None,
    **flags: Any,
) -> Results:
    """Tests `kernel` against `reference`, and raises AssertionError if it fails.

    `reference` is a PyTorch function or module, or the name of a built-in operator, which needs no
    `inputs`. `inputs` is a function `inputs(dtype, SIZE=USUAL, ...)` that returns one call's
    arguments, or a tuple of example arguments. `sizes` holds sizes at a value or a list of values.

    Other keywords are the command's flags: `seed=3`, `level="full"`, `contract="tf32"`,
    `fail_on="wrong"`, `report="r.pb"`, `case=NAME`. Where the command exits 2, because the fault
    is not the kernel's, this raises ValueError.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    from ._checking.hosting import run_hosted
    from ._checking.workers import Objects

    if not callable(kernel):
        raise TypeError(f"the kernel is {type(kernel).__name__}, and no function")
    if isinstance(reference, str) and inputs is not None:
        raise TypeError(f"{reference} is a built-in operator, which makes its own inputs")
    if not isinstance(reference, str) and inputs is None:
        raise TypeError("check() needs `inputs`: a function, or a tuple of example arguments")
    source = Objects(name_of(kernel), kernel, reference, inputs)
    options = {
        "kernel": source.name,
        **({"op": reference} if isinstance(reference, str) else {"reference": name_of(reference)}),
        "dtype": dtypes,
        "device": device if device is not None else source.device(),
        "backward": backward,
        "size": [f"{name}={attribute_text(value)}" for name, value in (sizes or {}).items()],
    }
    program = find_program()
    with tempfile.TemporaryDirectory() as folder:
        options |= {"report": Path(folder) / "report.pb", "failures": folder} | flags
        code, printed = run_hosted(program, ["check", *command_line(options)], source)
        text = "\n".join(reworded(printed.splitlines(), "failures" in flags))
        if code != 0:
            raise (AssertionError if code == 1 else ValueError)(text)
        command = [program, "report", str(options["report"]), "--json", "-"]
        report = subprocess.run(command, capture_output=True, check=False).stdout
    return Results(text, json.loads(report or "{}").get("cases", []))


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    owner = getattr(function, "__self__", None)  # of an autograd function's `apply`
    named = owner if isinstance(owner, type) else function
    name = getattr(named, "__name__", type(named).__name__)
    return re.sub(r"[^\w.]", "", str(name)) or "kernel"


def command_line(options: Mapping[str, Any]) -> Iterator[str]:
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(given, Mapping):
            given = [f"{key}={attribute_text(value)}" for key, value in given.items()]
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                yield flag
            elif value is not None and value is not False:
                yield f"{flag}={attribute_text(value) if name == 'dtype' else value}"


def reworded(lines: Sequence[str], keeps_files: bool) -> Iterator[str]:
    """A command can't reach the caller's objects, so a replay is given as a keyword."""
    for line in lines:
        if line.startswith("  replay: "):
            words = shlex.split(line)
            for flag in ("case", "filter"):
                if names := [b for a, b in zip(words, words[1:]) if a == f"--{flag}"]:
                    value = names[0] if len(names) == 1 else names
                    yield f"  replay: add {flag}={value!r} to the call"
        elif keeps_files or not line.startswith("  saved: "):
            yield line
