"""The worker process: loads what the greeting names, then answers calls."""

from __future__ import annotations

import faulthandler
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, BinaryIO

from ._protocol import ARENA, CHANNEL, Message, Reply, encoded, load_failure


def load_module(file: str) -> ModuleType:
    """As `python FILE` would find its neighbours, but without running its main block."""
    path = Path(file).resolve()
    sys.path.insert(0, str(path.parent))
    sys.argv = [file]
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_under_test"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader))
    module.__file__ = str(path)
    sys.modules[name] = module
    # From the source itself: cached bytecode misses an edit made within the same second.
    exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    return module


def outline(namespace: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    """The names of the parameters of each plain function."""
    codes = {name: f.__code__ for name, f in namespace.items() if isinstance(f, FunctionType)}
    return {
        name: code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for name, code in codes.items()
    }


def start(greeting: Message) -> tuple[Callable[[Message], Message], Message]:
    """What answers calls, and the reply to the greeting."""
    # Imported here, so that a missing NumPy is reported like any other missing module.
    from . import _kernels, _references
    from ._devices.monitor import Monitor

    task, argument = greeting["task"], greeting["argument"]
    if task == "operators":
        references = _references.References(load_module(argument))
        return references.answer, {"operators": references.describe()}
    if task == "host":
        from ._checking.workers import start_host

        start_host(argument)
        return lambda message: {}, {}
    if task == "aten":
        from ._auditing.worker import AtenTracer

        return AtenTracer().answer, {}
    if task == "pt_files":
        from ._pt_files import PtFiles

        return PtFiles().answer, {}
    if task == "torch":
        from . import _torch_kernels

        monitor = Monitor(_kernels.Kernels(_torch_kernels.KERNELS, "PyTorch", argument, greeting))
        return monitor.answer, {"torch_tensors": True, **monitor.news()}
    namespace = vars(load_module(argument))
    device = namespace.get("OPTEST_DEVICE")
    monitor = Monitor(_kernels.Kernels(namespace, argument, device, greeting))
    welcome = {"torch_tensors": device is not None, "functions": outline(namespace)}
    return monitor.answer, {**welcome, **monitor.news()}


def serve(channel: BinaryIO, greeting: Message) -> None:
    def send(reply: Message) -> None:
        replies.write(encoded(reply))
        replies.flush()

    replies = os.fdopen(CHANNEL, "wb", closefd=False)
    for descriptor in (CHANNEL, ARENA):
        os.set_inheritable(descriptor, False)
    faulthandler.enable(all_threads=False)
    try:
        answer, welcome = start(greeting)
    except Reply as reply:
        return send(reply.message)
    except BaseException as error:
        what = (
            "PyTorch" if greeting["task"] in ("host", "aten", "pt_files") else greeting["argument"]
        )
        return send(load_failure(what, error).message)

    send(welcome)
    for line in channel:
        try:
            send(answer(json.loads(line)))
        except Reply as reply:
            send(reply.message)
