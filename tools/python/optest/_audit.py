"""optest.audit, which streams the calls of a block of code to `run-op-test audit`."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._check import command_line
from ._compare import find_program


@dataclass(frozen=True)
class Call:
    """One call that the model made."""

    operator: str  # as in "aten::add.Tensor"
    module: str  # its path in the model, or "" outside any module
    line: str  # FILE:LINE
    backward: bool
    position: int  # among the arithmetic calls, from 1
    inputs: str  # their types and shapes

    @staticmethod
    def _fields(entry: Mapping[str, Any]) -> dict[str, Any]:
        names = ("module", "line", "backward", "inputs")
        fields = {name: entry[name] for name in names}
        return {"operator": entry["op"], "position": int(entry["position"]), **fields}


@dataclass(frozen=True)
class Failure(Call):
    severity: str  # "wrong", "imprecise" or "convention"
    cause: str  # in one sentence, or "" if none was found
    message: str


@dataclass(repr=False)
class Findings:
    """Filled in when the block ends."""

    failures: list[Failure] = field(default_factory=list)  # the most severe first, then in order
    first_nan: Call | None = None
    first_infinity: Call | None = None
    calls: int = 0  # that do arithmetic or move data
    judged: int = 0
    text: str = ""  # what the command prints

    def __repr__(self) -> str:
        return self.text

    def _read(self, report: Mapping[str, Any]) -> None:
        summary = report["run"]["audit"]
        self.calls, self.judged = int(summary["calls"]), int(summary["judged"])
        for name in ("first_nan", "first_infinity"):
            if name in summary:
                setattr(self, name, Call(**Call._fields(summary[name])))
        self.failures = [
            Failure(
                **Call._fields(case["call"]),
                severity=case["severity"].lower(),
                cause=case["diagnosis"][0]["summary"] if case["diagnosis"] else "",
                message=case["message"],
            )
            for case in report["cases"]
            if case["status"] == "FAILED"
        ]
        self.failures.sort(key=lambda f: ("wrong", "imprecise", "convention").index(f.severity))


@contextlib.contextmanager
def audit(
    save: str | os.PathLike[str] | None = None,
    *,
    references: Mapping[Any, Callable[..., Any]] | None = None,
    **flags: Any,
) -> Iterator[Findings]:
    """Judges every operator that this thread calls inside the block, forward and backward.

    A wrong call raises nothing: it is listed in `failures`. `save` is a folder for the calls as
    case files. `references` maps a custom operator, or its name, to a PyTorch function. Other
    keywords are the command's flags, such as `contract="relaxed"` and `report="r.pb"`. Where the
    command exits 2, as when no call could be judged, this raises ValueError.
    """
    from ._auditing.recorder import Recorder
    from ._auditing.stream import Stream

    named = {name_of(op): function for op, function in (references or {}).items()}
    program, found = find_program(), Findings()
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as printed:
        options = {"python": sys.executable, "save": save, "report": Path(folder, "r.pb")} | flags
        command = [program, "audit", "--stream", str(theirs.fileno()), *command_line(options)]
        with theirs:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=[theirs.fileno()],
            )
        recorder = None
        try:
            with ours.makefile("rb") as lines:
                greeting = lines.readline()
            if greeting:
                recorder = Recorder(Stream(ours), json.loads(greeting), named)
                with recorder:
                    yield found
        finally:
            if recorder is not None:
                recorder.close()
            ours.close()
            process.wait()
            printed.seek(0)
            found.text = printed.read().decode(errors="replace").rstrip()
            command = [program, "report", str(options["report"]), "--json", "-"]
            report = subprocess.run(command, capture_output=True, check=False).stdout
            if recorder is not None and report:
                found._read(json.loads(report))
    if process.returncode not in (0, 1):
        raise ValueError(found.text)


def name_of(op: Any) -> str:
    """Of an overload, a packet of them, or a function that torch.library.custom_op made."""
    if isinstance(op, str):
        return op
    op = getattr(op, "_opoverload", op)
    return str(op._qualified_op_name if hasattr(op, "overloads") else op.name())
