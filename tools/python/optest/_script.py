"""The process of `run-op-test audit FILE`: runs the script as `python FILE` would, and records."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import runpy
import socket
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from ._protocol import CHANNEL, Message, Reply

if TYPE_CHECKING:
    from ._auditing.recorder import Recorder


class AfterImport:
    """A script may set variables such as OMP_NUM_THREADS first, so it imports PyTorch itself."""

    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self.name, self.then = name, then
        self.searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None:
            return None
        load = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            sys.meta_path.remove(self)
            load(module)
            self.then()

        spec.loader.exec_module = exec_module
        return spec


class Audit:
    def __init__(self, greeting: Message) -> None:
        self.greeting = greeting
        self.recorder: Recorder | None = None

    def new_recorder(self) -> Recorder:
        from ._auditing.recorder import Recorder
        from ._auditing.stream import Stream

        stream = Stream(socket.socket(fileno=CHANNEL))
        references: dict[str, Callable[..., Any]] = {}
        self.recorder = Recorder(stream, self.greeting, references)
        for op, text in self.greeting["references"].items():
            references[op] = load_reference(text)
        return self.recorder

    def read_dump(self) -> str:
        from ._auditing.msprobe import Dump
        from ._tensors import TorchDevice

        recorder = self.new_recorder()
        try:
            device = TorchDevice(self.greeting["device_name"] or "cpu", self.greeting["device"])
            return Dump(Path(self.greeting["file"]), recorder, str(device.device)).report()
        except Reply as reply:
            return str(reply)

    def run_script(self) -> str:
        """Why it did not run to its end, if it did not."""
        file = self.greeting["file"]
        sys.argv = [file, *self.greeting["arguments"]]
        sys.path.insert(0, str(Path(file).resolve().parent))
        try:
            with contextlib.ExitStack() as recording:

                def record() -> None:
                    recording.enter_context(self.new_recorder())

                sys.meta_path.insert(0, AfterImport("torch", record))
                runpy.run_path(file, run_name="__main__")
        except SystemExit as ending:
            if ending.code is None or isinstance(ending.code, int):
                return f"{file} exited with code {ending.code}" if ending.code else ""
            print(ending.code, file=sys.stderr)
            return f"{file} exited with code 1"
        except BaseException as error:
            print_own_traceback(error)
            return f"{file} raised {type(error).__name__}"
        return ""


def load_reference(text: str) -> Callable[..., Any]:
    """The function FILE.py[:NAME]."""
    from ._problem_files import split_name

    path, name = split_name(text)
    found: Callable[..., Any] | None = runpy.run_path(str(path)).get(name or "reference")
    if not callable(found):
        raise NameError(f"--reference: {path} defines no function `{name or 'reference'}`")
    return found


def print_own_traceback(error: BaseException) -> None:
    shown = traceback.TracebackException.from_exception(error)
    ours = ("<optest", "<string>", "<frozen runpy>", runpy.__file__)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(ours)]
    print("".join(shown.format()), end="", file=sys.stderr)


def serve(channel: BinaryIO, greeting: Message) -> None:
    os.set_inheritable(CHANNEL, False)
    audit = Audit(greeting)
    error = audit.read_dump() if greeting["file"].endswith(".json") else audit.run_script()
    sys.stdout.flush()
    if audit.recorder is not None:
        audit.recorder.close(error)
    elif error:
        sys.exit(1)
