"""Answers for the reference: says what a call is like, makes it, and traces it."""

from __future__ import annotations

import gc
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from .._problem import Problem
from .._protocol import Message, Reply
from .._tensors import TorchDevice
from .._tracing import CannotTrace, Contract, Output, dead_elements, trace
from .calls import Call, is_finite, rejections, seed_all
from .draws import AS_DRAWN, Draw, Draws, Site, put
from .host import Connection
from .meter import Meter
from .sizes import outline_of, sizes_from, sizes_of, type_named
from .values import leaves, same_bits, type_name

# A backward pass does about twice the forward's work.
WITH_BACKWARD = 3
# Building a module allocates, draws and converts each weight, which the call may read only once.
BUILDING = 6


@dataclass
class Survey:
    """What a call at some sizes is like with PyTorch's own draws."""

    draws: Draws
    not_finite: set[str]
    reply: Message
    differentiated: list[str] = field(default_factory=list)
    upstream: dict[int, str] = field(default_factory=dict)  # by the position of the result


class ReferenceWorker:
    def __init__(self, problem: Problem, greeting: Message, connection: Connection) -> None:
        self.problem, self.connection = problem, connection
        self.backward: bool = greeting["backward"]
        self.arena = TorchDevice("cpu", -1)
        self.arena.descriptor = connection.arena
        self.surveys: dict[str, Survey] = {}
        self.built: tuple[str, Callable[..., Any]] | None = None
        self.outgoing: list[torch.Tensor] = []
        self.welcome = outline_of(problem)
        gc.freeze()  # or each collection walks all of PyTorch's objects

    def answer(self, message: Message) -> Message:
        if message["task"] == "fetch":
            self.arena.begin(message)
            for spec, tensor in zip(message["tensors"], self.outgoing):
                self.arena.tensor(spec).copy_(tensor)
            self.outgoing = []
            return {}
        if message["task"] == "sizes":
            with rejections("reference"):
                return sizes_of(self.problem, type_named(message["dtype"]))
        survey = self.survey(message)
        return survey.reply if message["task"] == "survey" else self.make(message, survey)

    def call(self, message: Message, draws: Draws, seed: int) -> Call:
        dtype = type_named(message["dtype"])
        sizes = sizes_from(self.problem, dtype, message["sizes"])
        if self.built is None or self.built[0] != key_of(message):
            seed_all(0)
            budget = BUILDING * message["budget"] if self.problem.builds_for_sizes else math.inf
            with rejections("reference"), Meter(budget):
                self.built = key_of(message), self.problem.reference(dtype, sizes)
        seed_all(seed)
        return Call(self.problem, self.built[1], dtype, sizes, draws)

    def survey(self, message: Message) -> Survey:
        if known := self.surveys.get(key_of(message)):
            return known
        scale = WITH_BACKWARD if self.backward else 1
        # Drawing is cheap beside tracing, but every argument is also copied and compared.
        call = self.call(message, Draws(4 * message["budget"], None), 0)
        meter = Meter(message["budget"] / scale)
        call.run(meter)
        if not self.surveys:
            require_repeatable(call)
        if not call.results and not call.written and not self.surveys:
            raise Reply("invalid", "the reference returns nothing, and writes no argument")
        draws = {
            draw.name: {"name": draw.name, "kind": self.kind_of(draw)}
            for draw in call.draws.found.values()
        }
        tensors = [
            {
                "name": name,
                "shape": list(tensor.shape),
                "fixed": i in call.pairs,
                "repeatable": tensor.is_floating_point()
                and i not in call.written
                and call.closeness(i) == AS_DRAWN,
            }
            for i, (name, tensor) in enumerate(zip(call.names, call.tensors))
        ]
        work = scale * (meter.work + call.draws.work / 4)
        reply = {"work": work, "draws": list(draws.values()), "tensors": tensors}
        survey = Survey(call.draws, call.not_finite(), reply)
        if self.backward:
            self.survey_gradients(call, survey)
        self.surveys[key_of(message)] = survey
        return survey

    def kind_of(self, draw: Draw) -> str:
        unit = draw.kind == "uniform" and (draw.a, draw.b) == (0, 1)
        return "signed" if unit and draw.passed_on and self.problem.signed_rand else draw.kind

    def survey_gradients(self, call: Call, survey: Survey) -> None:
        def results_of(chosen: list[int]) -> list[Any]:
            with rejections("reference"):
                return list(leaves(call.function(*call.copies(chosen))))

        def is_taken(index: int) -> bool:
            try:
                return bool(results_of([index]))
            except Reply:  # as the class weights of a loss are not
                return False

        chosen = call.differentiable()
        try:
            results = results_of(chosen)
        except Reply:
            chosen = [i for i in chosen if is_taken(i)]
            results = results_of(chosen)
        survey.differentiated = [call.names[i] for i in chosen]
        for position, result in enumerate(results):
            if isinstance(result, torch.Tensor) and result.requires_grad:
                name = "grad_" + self.result_name(position, len(results))
                survey.upstream[position] = name
                survey.reply["draws"].append({"name": name, "kind": "normal"})
                survey.reply["tensors"].append(
                    {"name": name, "shape": list(result.shape), "fixed": False, "repeatable": True}
                )
        if not survey.upstream:
            raise Reply("invalid", "--backward: no result of the reference has a gradient")

    def result_name(self, position: int, count: int) -> str:
        names = self.problem.output_names()
        if len(names) == count:
            return names[position]
        return "output" if count == 1 else f"output{position}"

    def fill(self, name: str, draw: Draw, target: torch.Tensor) -> None:
        """Has run-op-test draw the values."""
        request: Message = {"name": name, "kind": draw.kind, "shape": list(target.shape)}
        if draw.kind in ("integer", "permutation"):
            request.update(low=draw.a, high=draw.b - 1)
        self.connection.send({"status": "draw", "wide": target.dtype == torch.float64, **request})
        message = self.connection.receive()
        self.arena.begin(message)
        put(draw, self.arena.tensor(message["values"]), target, message["in_range"])

    def make(self, message: Message, survey: Survey) -> Message:
        def replace(site: Site, draw: Draw, target: torch.Tensor) -> None:
            known = survey.draws.like(site)
            self.fill(known.name if known else "", draw, target)

        call = self.call(message, Draws(4 * message["budget"], replace), message["seed"])
        if spoilt := call.not_finite() - survey.not_finite:
            raise Reply("out_of_range", f"`inputs` makes {min(spoilt)} infinite or NaN")
        call.tensors = [
            repeated(t, message["repeated"].get(n)) for n, t in zip(call.names, call.tensors)
        ]
        if message["channels_last"]:
            lay_channels_last(call, message["channels_last"], Meter(message["budget"]))
        meter = Meter(message["budget"])
        call.run(meter)
        floats = [r for r in call.results if torch.is_tensor(r) and r.is_floating_point()]
        if message["must_stay_finite"] and not all(is_finite(result) for result in floats):
            raise Reply("out_of_range", "the reference's result is not finite")

        upstream = self.upstream_of(call, survey, message) if self.backward else None
        differentiated = call.marked
        parameters: dict[str, torch.Tensor] = {}
        if self.backward:
            differentiated = [i for i, n in enumerate(call.names) if n in survey.differentiated]
            if isinstance(call.reference, torch.nn.Module):
                parameters = {n: p for n, p in call.reference.named_parameters() if p.requires_grad}
        call.results = [None] * len(call.results)
        with rejections("reference"):
            try:
                dead = poison_dead(call, differentiated, upstream) if message["dead"] else []
                traced = trace(
                    call.function,
                    call.copies(differentiated),
                    contract=Contract(**json.loads(message["contract"])),
                    upstream=upstream,
                    parameters=list(parameters.values()),
                    written=call.written,
                )
            except CannotTrace as error:
                general = error.operation or error.random
                raise Reply("invalid" if general else "untraceable", str(error)) from None
        if not traced.outputs:
            raise Reply("out_of_range", "the reference returns nothing, and writes no argument")

        gradients = {survey.upstream[i]: g for i, g in enumerate(upstream or ()) if g is not None}
        inputs = dict(zip(call.names, call.tensors)) | gradients
        outputs = [self.describe(output, call, list(parameters)) for output in traced.outputs]
        arrays = [array for output in traced.outputs for array in output.arrays.values()]
        self.outgoing = [*inputs.values(), *arrays]
        description = {
            "dtype": message["dtype"],
            "sizes": message["sizes"],
            "arguments": call.text,
            "device": call.device,
            "results": len(call.results),
            "differentiated": differentiated,
            "upstream": [i for i, g in enumerate(upstream or ()) if g is not None],
            "parameters": [[name, list(tensor.shape)] for name, tensor in parameters.items()],
            "outputs": [[output.kind, output.position] for output in traced.outputs],
            "computed": sorted(meter.computed),
        }
        return {
            "inputs": [spec_of(name, tensor) for name, tensor in inputs.items()],
            "outputs": outputs,
            "description": description,
            "dead": dead,
            "notes": traced.notes,
        }

    def upstream_of(
        self, call: Call, survey: Survey, message: Message
    ) -> list[torch.Tensor | None]:
        upstream: list[torch.Tensor | None] = [None] * len(call.results)
        for position, name in survey.upstream.items():
            result = call.results[position]
            gradient = torch.empty(result.shape, dtype=result.dtype)
            if gradient.numel() > 0:
                self.fill(name, Draw("normal", 0, 1), gradient)
            upstream[position] = repeated(gradient, message["repeated"].get(name))
        return upstream

    def describe(self, output: Output, call: Call, parameters: list[str]) -> Message:
        position = output.position
        entry: Message = {
            "dtype": type_name(output.dtype),
            "arrays": [spec_of(name, array) for name, array in output.arrays.items()],
        }
        if output.kind == "result":
            return {"name": self.result_name(position, len(call.results)), **entry}
        if output.kind == "argument":
            return {"name": call.names[position], "writes": position, **entry}
        optional = position >= len(call.names) or not call.needs_gradient(position)
        name = "grad_" + [*call.names, *parameters][position]
        return {"name": name, "optional": optional, **entry}


def poison_dead(
    call: Call, differentiated: list[int], upstream: list[torch.Tensor | None] | None
) -> list[str]:
    """Puts NaN where the reference never looks, and names the arguments that got some."""
    names = []
    for i, mask in enumerate(dead_elements(call.function, call.copies(differentiated), upstream)):
        tensor = call.tensors[i]
        if mask is None or 0 in tensor.stride():
            continue
        poisoned = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
        call.tensors[i] = poisoned.copy_(tensor.double().masked_fill(mask, math.nan))
        names.append(call.names[i])
    return names


def lay_channels_last(call: Call, names: list[str], meter: Meter) -> None:
    """Unless the reference rejects that, as one with a `view` does: a kernel may still take it."""
    usual = call.tensors
    call.tensors = [
        x.movedim(1, -1).contiguous().movedim(-1, 1) if name in names and x.dim() >= 4 else x
        for name, x in zip(call.names, usual)
    ]
    try:
        call.run(meter)
    except Reply:
        call.tensors = usual


def key_of(message: Message) -> str:
    return json.dumps([message["dtype"], message["sizes"]])


def spec_of(name: str, tensor: torch.Tensor) -> Message:
    shape, strides = list(tensor.shape), list(tensor.stride())
    return {"name": name, "dtype": type_name(tensor.dtype), "shape": shape, "strides": strides}


def repeated(tensor: torch.Tensor, axes: int | None) -> torch.Tensor:
    """With stride 0 on that many leading axes."""
    if axes is None or tensor.numel() == 0:
        return tensor
    return tensor[(0,) * min(axes, tensor.dim())].clone().expand(tensor.shape)


def require_repeatable(call: Call) -> None:
    """The tracer finds PyTorch's own random operators. This finds NumPy's, a clock or a counter."""
    state, first = torch.get_rng_state(), call.results
    call.run(Meter(math.inf))
    pairs = [(a, b) for a, b in zip(first, call.results) if torch.is_tensor(a)]
    if torch.equal(state, torch.get_rng_state()) and not all(
        same_bits(a, b) or torch.allclose(a.double(), b.double(), 1e-3, 1e-5, True)
        for a, b in pairs
    ):
        raise Reply(
            "invalid",
            "the reference is random, or keeps state: two runs on the same arguments differ\n"
            "draw in `inputs`, and pass what was drawn as an argument",
        )
