"""Answers calls with the kernel of a problem. The reference's results never reach this process."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from .._invocation import Invocation
from .._problem import Problem
from .._protocol import Message, Reply, explain
from .._tensors import TorchDevice
from .calls import seed_all, without_module_gradients
from .cheats import Stragglers, require_plain, require_true_clocks
from .sizes import sizes_from
from .values import as_stored, leaves, rebuild, type_name
from .watch import new_watch

# Stands for the kernel where `--kernel reference` asks for the problem's own reference.
THE_REFERENCE = object()
ONLY_REFERENCE = "the kernel ran the reference's own PyTorch operators, and no others"


class Misshapen(Reply):
    """A result has another shape or type than the reference's."""


class BoundKernel:
    """The kernel as a function of one call's tensors, which gives that call's outputs."""

    def __init__(self, kernel: Callable[..., Any], call: Message) -> None:
        self.kernel, self.call = kernel, call
        self.function: Callable[..., Any] = self.run
        self.tensors: list[torch.Tensor] = []

    def arguments(
        self, message: Message, tensor_of: Callable[[Message], Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        self.tensors = [tensor_of(spec).detach() for spec in message["inputs"]]
        for index in self.call["differentiated"]:
            self.tensors[index].requires_grad_()
        return rebuild(self.call["arguments"], self.tensors), {}

    def run(self, *arguments: Any) -> tuple[list[Any], dict[int, Any]]:
        """The results, and the gradients by their positions."""
        with without_module_gradients(self.kernel, bool(self.call["differentiated"])):
            results = list(leaves(self.kernel(*arguments)))
        positions = self.call["upstream"]
        if not positions or len(results) != self.call["results"]:
            return results, {}
        upstream = self.tensors[-len(positions) :]
        pairs = [
            (results[i], gradient)
            for i, gradient in zip(positions, upstream)
            if getattr(results[i], "requires_grad", False) and results[i].shape == gradient.shape
        ]
        sources = {i: self.tensors[i] for i in self.call["differentiated"]}
        sources.update(self.parameters(len(self.tensors) - len(positions)))
        if not pairs:
            return results, {}
        outputs, weights = zip(*pairs)
        gradients = torch.autograd.grad(outputs, list(sources.values()), weights, allow_unused=True)
        return results, dict(zip(sources, gradients))

    def parameters(self, first: int) -> dict[int, torch.Tensor]:
        """Those that match the reference's: by their names, or else in their order."""
        if not isinstance(self.kernel, torch.nn.Module):
            return {}
        own = {name: p for name, p in self.kernel.named_parameters() if p.requires_grad}
        wanted = self.call["parameters"]
        if own.keys() != set(dict(wanted)) and [list(p.shape) for p in own.values()] == [
            shape for _, shape in wanted
        ]:
            return dict(enumerate(own.values(), first))
        return {i: own[name] for i, (name, _) in enumerate(wanted, first) if name in own}


class KernelWorker:
    def __init__(
        self, problem: Problem, found: Any, module: ModuleType | None, greeting: Message, arena: int
    ) -> None:
        self.problem, self.found, self.module, self.arena = problem, found, module, arena
        self.choice: tuple[int, int] = greeting["device"], greeting["local_rank"]
        self.device = self.open(greeting["device_name"]) if greeting["device_name"] else None
        self.built: tuple[str, Callable[..., Any]] | None = None
        self.kept: Invocation | None = None

    def open(self, name: str) -> TorchDevice:
        # Tensors that `inputs` made on "cuda" say "cuda:0", which must not overrule the flags.
        chosen = max(self.choice) >= 0
        device = TorchDevice(name.partition(":")[0] if chosen else name, *self.choice)
        device.descriptor = self.arena
        return device

    def kernel_for(self, call: Message, device: torch.device) -> Callable[..., Any]:
        key = json.dumps([call["dtype"], call["sizes"]])
        if self.built is not None and self.built[0] == key:
            return self.built[1]
        dtype = getattr(torch, call["dtype"])
        sizes = sizes_from(self.problem, dtype, call["sizes"])
        seed_all(0)
        try:
            if self.found is THE_REFERENCE:
                kernel = self.problem.reference(dtype, sizes)
                if isinstance(kernel, torch.nn.Module) and device.type != "cpu":
                    kernel = copy.deepcopy(kernel).to(device)
            else:
                kernel = self.problem.kernel(self.found, self.module, dtype, sizes, device)
        except NotImplementedError as error:
            raise Reply("unsupported", str(error) or "it raised NotImplementedError") from None
        except Reply:
            raise
        except Exception as error:
            raise Reply("raised", explain(error)) from None
        self.built = key, kernel
        return kernel

    def answer(self, message: Message) -> Message:
        if "again" in message and self.kept is not None:
            times = self.kept.again(message["again"], message["core"])
            require_true_clocks()
            return {"times": times}
        self.kept = None
        if "query" in message:
            return {}
        call = json.loads(message["call"])
        try:
            return self.run(message, call)
        except Reply as reply:
            misshapen = call["excuses_shapes"] and isinstance(reply, Misshapen)
            if not call["excuse"] or not (reply.message["status"] == "raised" or misshapen):
                raise
            raise Reply("unsupported", f"{call['excuse']}\n{reply.message['message']}") from None

    def run(self, message: Message, call: Message) -> Message:
        device = self.device = self.device or self.open(call["device"] or "cpu")
        bound = BoundKernel(self.kernel_for(call, device.device), call)
        device.begin(message)
        if "keep" in message:
            self.kept = Invocation(bound, device, message)
            self.kept.run()
            return self.kept.method()

        watch, in_force = new_watch(message["poison"])
        stragglers = Stragglers()

        def watched(*arguments: Any) -> tuple[list[Any], dict[int, Any]]:
            with in_force:
                results, gradients = bound.run(*arguments)
            written = [bound.tensors[i] for kind, i in call["outputs"] if kind == "argument"]
            given = [*results, *gradients.values(), *written]
            stragglers.returned([value for value in given if type(value) is torch.Tensor])
            return results, gradients

        bound.function = watched
        (results, gradients), seconds = Invocation(bound, device, message).run()
        require_true_clocks()
        stragglers.require_none(device.wait)
        device.end()
        if overrun := watch.find_overrun():
            raise Reply("stray", overrun)
        reply = store_outputs(results, gradients, message, call, device)
        own = self.found is not THE_REFERENCE and not call["upstream"]
        if own and watch.computed and watch.computed == set(call["computed"]):
            reply["notes"] = [f"{ONLY_REFERENCE}: {', '.join(call['computed'][:8])}"]
        return {"seconds": seconds, "wrote_output": True, **reply}


def store_outputs(
    results: list[Any], gradients: dict[int, Any], message: Message, call: Message, device: Any
) -> Message:
    # What a kernel returns is of no account where the reference returns nothing.
    if call["results"] not in (0, len(results)):
        counts = f"{len(results)} value{'' if len(results) == 1 else 's'}"
        raise Reply("failed", f"the kernel returned {counts}, and the reference {call['results']}")
    omitted, missing = [], []
    for index, ((kind, position), spec) in enumerate(zip(call["outputs"], message["outputs"])):
        if kind == "argument":
            continue
        value = results[position] if kind == "result" else gradients.get(position)
        if kind == "gradient" and not gradients:
            raise Reply("failed", "the kernel's result is not connected to autograd")
        if value is None and spec["optional"]:
            omitted.append(index)
            continue
        if value is None:
            missing.append(spec["name"])
            value = torch.zeros(spec["shape"], dtype=getattr(torch, spec["dtype"]))
        elif isinstance(value, (bool, int, float)) and not spec["shape"]:
            value = torch.tensor(value, dtype=getattr(torch, spec["dtype"]))
        try:
            store(value, spec, device)
        except Reply as reply:
            reply.message["output"] = index
            raise
    # Shown only if the case fails.
    remark = f"its backward gave None for {', '.join(missing)}, which counts as zeros"
    return {"omitted": omitted, "message": remark if missing else ""}


def store(value: Any, spec: Message, device: TorchDevice) -> None:
    require_plain(value, spec["name"])
    tensor = as_stored(value.detach())
    got, wanted = (
        f"{type_name(tensor.dtype)}{list(tensor.shape)}",
        f"{spec['dtype']}{spec['shape']}",
    )
    if got != wanted:
        text = f"the kernel's {spec['name']} is {got}, and the reference's {wanted}"
        raise Misshapen("failed", text)
    device.store(tensor, spec)
