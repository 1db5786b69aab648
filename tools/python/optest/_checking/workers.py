"""Makes a worker of a forked process, as its greeting asks."""

from __future__ import annotations

import os
import socket
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

import torch

from .._devices.choice import select_device
from .._devices.monitor import Monitor, Worker, skip_after_fault
from .._kernels import Kernels
from .._problem import Problem
from .._problem_files import load_problem, problem_of, split_name
from .._protocol import Message, Reply, load_failure
from .host import Answerer, Connection, fork_workers
from .kernel_worker import THE_REFERENCE, KernelWorker
from .meter import tensors_in
from .reference_worker import ReferenceWorker

T = TypeVar("T")


class Source:
    """Where the workers get the user's code: from the files that the command line names."""

    def problem(self, greeting: Message) -> Problem:
        arguments = (greeting["reference"], greeting["inputs"], greeting["workloads"])
        return loaded(greeting["reference"], lambda: load_problem(*arguments))

    def kernel(self, greeting: Message, problem: Problem) -> tuple[Any, ModuleType | None]:
        if greeting["kernel"] == "reference":
            return THE_REFERENCE, None
        path, name = split_name(greeting["kernel"])
        return loaded(str(path), lambda: problem.load_kernel(path, name))

    def start(self, greeting: Message, connection: Connection) -> tuple[Answerer, Message]:
        if greeting["task"] == "reference":
            worker = ReferenceWorker(self.problem(greeting), greeting, connection)
            return worker.answer, worker.welcome
        if Monitor.process_has_faulted:
            return skip_after_fault, {"torch_tensors": True}
        if greeting["device_name"]:
            # Before the user's module, which may make tensors as it is imported.
            select_device(greeting["device_name"], greeting["device"], greeting["local_rank"])
        problem = self.problem(greeting) if greeting["reference"] else Problem()
        found, module = self.kernel(greeting, problem)
        kernel: Worker
        if greeting["reference"]:
            kernel = KernelWorker(problem, found, module, greeting, connection.arena)
        else:
            kernel = OperatorKernel(
                function_of(found, greeting), module, greeting, connection.arena
            )
        monitor = Monitor(kernel)
        return monitor.answer, {"torch_tensors": True, **monitor.news()}


class Objects(Source):
    """The arguments of optest.check, which a fork inherits as they are."""

    def __init__(self, name: str, kernel: Any, reference: Any, inputs: Any) -> None:
        self.name, self.function, self.reference, self.inputs = name, kernel, reference, inputs

    def device(self) -> str | None:
        """That of the example arguments, if it is an accelerator."""
        return next((str(t.device) for t in tensors_in([self.inputs]) if not t.is_cpu), None)

    def problem(self, greeting: Message) -> Problem:
        name = self.name if greeting["reference"] == "reference" else greeting["reference"]
        return loaded("`inputs`", lambda: problem_of(name, self.reference, self.inputs))

    def kernel(self, greeting: Message, problem: Problem) -> tuple[Any, ModuleType | None]:
        if greeting["kernel"] != self.name:  # as `against` names one
            return super().kernel(greeting, problem)
        return self.function, None


class OperatorKernel(Kernels):
    """Answers for whichever built-in operator is asked for."""

    def __init__(
        self, function: Any, module: ModuleType | None, greeting: Message, arena: int
    ) -> None:
        self.function = function
        self.functions: dict[str, Any] = {}
        device = greeting["device_name"] or getattr(module, "OPTEST_DEVICE", "cpu")
        super().__init__(self.functions, "the kernel", device, greeting)
        self.device.descriptor = arena

    def answer(self, message: Message) -> Message:
        if "op" in message:
            self.functions[message["op"]] = self.function
        return super().answer(message)


def function_of(found: Any, greeting: Message) -> Any:
    if not callable(found):
        raise Reply("invalid", f"--kernel {greeting['kernel']} is no function")
    if isinstance(found, type) and issubclass(found, torch.autograd.Function):
        found = found.apply
    elif isinstance(found, type) and issubclass(found, torch.nn.Module):
        found = found()
    return found.forward if isinstance(found, torch.nn.Module) else found


def loaded(file: str, load: Callable[[], T]) -> T:
    try:
        return load()
    except Reply:
        raise
    except BaseException as error:
        raise load_failure(file, error) from None


def start_host(descriptors: str) -> None:
    """For the command line. The first descriptor is the host's end of its socket."""
    ours, theirs = map(int, descriptors.split())
    os.close(theirs)
    arguments = (socket.socket(fileno=ours), Source().start)
    threading.Thread(target=fork_workers, args=arguments, daemon=True).start()
