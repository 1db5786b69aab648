"""Reports the calls in an msprobe dump.json, as the recorder would have reported them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import get_overridable_functions
from torch.utils._pytree import tree_leaves

from .._checking.meter import Mode
from .._protocol import Message, Reply
from .._pt_files import load_tensor
from . import aten
from .places import Place, Places
from .recorder import Recorder
from .reporter import Call

# As in Functional.conv2d.0.forward. Whole modules are left out, since their calls are there too.
_KEY = re.compile(r"(?!Module\.)(?P<api>.+)\.\d+\.(?P<direction>forward|backward)")
_OWNERS = {"Functional": torch.nn.functional, "Tensor": Tensor, "Torch": torch}
_OWNERS |= {"VF": torch._C._VariableFunctions}

# Gives the tensor for an entry that describes one.
TensorSource = Callable[[Message], Tensor]


class NotJudged(Exception):
    pass


@cache
def _tensor_functions() -> set[Any]:
    return {function for group in get_overridable_functions().values() for function in group}


def function_named(api: str) -> Callable[..., Any]:
    """A dump is data, so it may name only the functions that compute on tensors."""
    owner, *path = api.split(".")
    found: Any = _OWNERS.get(owner)
    for name in path:
        found = getattr(found, name, None)
    if owner == "Distributed":
        raise NotJudged("it is collective")
    if owner not in _OWNERS or not callable(found) or found not in _tensor_functions():
        raise NotJudged("it is not one of PyTorch's functions on tensors")
    return found  # type: ignore[no-any-return]


def value_of(entry: Any, tensor_for: TensorSource) -> Any:
    if isinstance(entry, list):
        return tuple(value_of(each, tensor_for) for each in entry)
    if not isinstance(entry, dict):
        return entry
    kind = entry.get("type")
    if "shape" in entry and str(kind).startswith("torch."):
        return tensor_for(entry)
    if kind in ("torch.dtype", "torch.memory_format"):
        name = str(entry.get("value") or entry.get("format")).removeprefix("torch.")
        constant = vars(torch).get(name)
        if isinstance(constant, (torch.dtype, torch.memory_format)):
            return constant
    elif kind == "slice":
        return slice(*entry["value"])
    elif kind == "ellipsis":
        return ...
    elif kind == "torch.device":
        return None
    elif "value" in entry:
        return entry["value"]
    raise NotJudged(f"it has an argument of the type {kind}")


def drawn_like(entry: Message) -> Tensor:
    """Within the dumped range, and normal with the dumped mean and norm."""
    dtype, shape = (
        value_of({"type": "torch.dtype", "value": entry["dtype"]}, drawn_like),
        entry["shape"],
    )
    count = math.prod(shape)
    if count == 0:
        return torch.empty(shape, dtype=dtype)
    low: Any = entry.get("Min_except_inf_nan", entry.get("Min"))
    high: Any = entry.get("Max_except_inf_nan", entry.get("Max"))
    if not all(isinstance(end, (int, float)) and math.isfinite(end) for end in (low, high)):
        raise NotJudged("the dump has no finite range for one of its tensors")
    if not dtype.is_floating_point:
        return torch.randint(int(low), int(high) + 1, shape).to(dtype)
    mean, norm = entry.get("Mean"), entry.get("Norm")
    if not all(isinstance(x, (int, float)) and math.isfinite(x) for x in (mean, norm)):
        return torch.empty(shape, dtype=torch.float64).uniform_(low, high).to(dtype)
    deviation = math.sqrt(max(entry["Norm"] ** 2 / count - entry["Mean"] ** 2, 0))
    return torch.randn(shape).mul_(deviation).add_(entry["Mean"]).clamp_(low, high).to(dtype)


def tensors_in(entries: Any) -> list[Message]:
    found: list[Message] = []
    pending = [entries]
    while pending:
        entry = pending.pop()
        if isinstance(entry, dict) and "shape" in entry and "type" in entry:
            found.append(entry)
        elif isinstance(entry, (dict, list)):
            pending += reversed(list(entry.values() if isinstance(entry, dict) else entry))
    return found


class FixedPlace(Places):
    def __init__(self) -> None:
        super().__init__()
        self.place = Place()

    def current(self) -> Place:
        return self.place


class Listener(Mode):
    """Lists the arithmetic ATen calls that a function comes to, with copies of their inputs."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, aten.Arguments, dict[str, Tensor]]] = []
        self.random = False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        named = aten.by_name(op, args, kwargs or {})
        if not aten.computes(op):
            return op(*args, **kwargs or {})
        self.random |= aten.is_random(op, named)
        arguments = aten.Arguments.of(op, named)
        written = {n: x for n, x in arguments.tensors.items() if n in aten.written_arguments(op)}
        arguments.tensors |= {name: tensor.clone() for name, tensor in written.items()}
        returned = op(*args, **kwargs or {})
        self.calls.append((op, arguments, aten.results_of(op, returned) | written))
        return returned


class Dump:
    def __init__(self, path: Path, recorder: Recorder, device: str) -> None:
        self.path, self.recorder, self.device = path, recorder, device
        try:
            whole = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise Reply("invalid", f"{path}: {error}") from None
        if not isinstance(whole, dict) or not isinstance(whole.get("data"), dict):
            raise Reply("invalid", f"{path} has no `data`, so it is no msprobe dump.json")
        if whole.get("framework") not in (None, "pytorch"):
            raise Reply("invalid", f"{path} is of {whole['framework']}; only PyTorch's are read")
        self.entries: Message = whole["data"]
        # The folder that the dump names is on the machine that made it.
        beside, named = path.with_name("dump_tensor_data"), whole.get("dump_data_dir")
        self.folder = beside if beside.is_dir() or not named else Path(named)
        construct = path.with_name("construct.json")
        self.parents = json.loads(construct.read_bytes()) if construct.exists() else {}
        self.missing: list[str] = []
        self.has_tensors = any("data_name" in each for each in tensors_in(self.entries))
        self.places = recorder.places = FixedPlace()

    def report(self) -> str:
        """What is wrong with the dump's files, if anything."""
        torch.manual_seed(0)
        if not self.has_tensors:
            self.recorder.sought.clear()
            self.recorder.sampler.per_signature = 1
            note = f"the dump holds no tensors, so its calls ran on {self.device} with data drawn"
            self.recorder.stream.send({"kind": "note", "text": f"{note} from its statistics"})
        for key in self.entries:
            if not (parts := _KEY.fullmatch(key)):
                continue
            try:
                self.take(key, parts["api"], parts["direction"] == "backward")
            except NotJudged as reason:
                self.recorder.reporter.not_judged(parts["api"], str(reason))
            except Exception as error:
                reason_text = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
                self.recorder.reporter.not_judged(parts["api"], f"it can't be run: {reason_text}")
        if not self.missing:
            return ""
        names = sorted(set(self.missing))
        more = f" and {len(names) - 20} more" if len(names) > 20 else ""
        return f"{self.folder} lacks {', '.join(names[:20])}{more}"

    def take(self, key: str, api: str, backward: bool) -> None:
        function = function_named(api)
        forward = self.entries.get(key.removesuffix("backward") + "forward" if backward else key)
        if forward is None:
            raise NotJudged("the dump lacks its forward call")
        given = [forward["input_args"], forward.get("input_kwargs") or {}]
        gradients = self.entries[key]["input"] if backward else None
        entries = tensors_in([given, gradients])

        def prepare(tensors: list[Tensor]) -> Callable[[], Any]:
            """A backward entry is about the last node of autograd's graph for the forward call."""
            by_entry = {id(entry): tensor for entry, tensor in zip(entries, tensors)}

            def tensor_for(entry: Message) -> Tensor:
                tensor = by_entry[id(entry)]
                wanted = backward and entry.get("requires_grad") and tensor.is_floating_point()
                return tensor.detach().requires_grad_().clone() if wanted else tensor

            with torch.enable_grad():
                args = value_of(given[0], tensor_for)
                kwargs = {name: value_of(entry, tensor_for) for name, entry in given[1].items()}
                if not backward:
                    return lambda: function(*args, **kwargs)
                node = tree_leaves(function(*args, **kwargs))[0].grad_fn
            upstream = value_of(gradients, lambda entry: by_entry[id(entry)])
            return lambda: node(*upstream)

        with torch.no_grad():
            if self.has_tensors:
                self.judge(key, api, backward, entries, prepare)
                return
            run = prepare([drawn_like(entry).to(self.device) for entry in entries])
            self.places.place = Place(line=api, backward=backward)
            with self.recorder:
                run()

    def load(self, entries: list[Message]) -> list[Tensor]:
        if not all("data_name" in entry for entry in entries):
            raise NotJudged("the dump holds only its statistics")
        files = [self.folder / Path(entry["data_name"]).name for entry in entries]
        if missing := [file.name for file in files if not file.is_file()]:
            self.missing += missing
            raise NotJudged("a file of its tensors is missing")
        return [load_tensor(str(file), "") for file in files]

    def judge(
        self,
        key: str,
        api: str,
        backward: bool,
        entries: list[Message],
        prepare: Callable[[list[Tensor]], Callable[[], Any]],
    ) -> None:
        loaded = self.load([*entries, *tensors_in(self.entries[key]["output"])])
        inputs, dumped = loaded[: len(entries)], loaded[len(entries) :]

        def results(run: Callable[[], Any]) -> list[Tensor]:
            return [x for x in tree_leaves(run()) if isinstance(x, Tensor)]

        run, listener = prepare([tensor.clone() for tensor in inputs]), Listener()
        with listener:
            own = results(run)
        if not listener.calls or not dumped:
            return
        if listener.random:
            raise NotJudged("it is random")
        # Under autocast, the dump shows the inputs as they were before they were cast.
        if [(x.shape, x.dtype) for x in own] != [(x.shape, x.dtype) for x in dumped]:
            raise NotJudged("on the CPU its results have other shapes or types than the dump's")

        module = re.sub(r"^Module\.|\.\w+\.(forward|backward)\.\d+$", "", self.parent_of(key))
        place, reporter = Place(module, key, backward), self.recorder.reporter
        # A single ATen call can have a built-in operator's limits, be sliced, and be saved.
        op, arguments, made = listener.calls[0]
        names = [next((n for n, y in made.items() if _is_same(x, y)), "") for x in own]
        reference = None
        if len(listener.calls) == 1 and all(names) and not backward:
            call = Call(op.name(), place, next(self.recorder.positions), arguments)
            outputs = {name: x.reshape(made[name].shape) for name, x in zip(names, dumped)}
        else:
            arguments = aten.Arguments({f"input{i}": x for i, x in enumerate(inputs)})
            call = Call(api, place, next(self.recorder.positions), arguments)
            outputs = {f"output{i}": x for i, x in enumerate(dumped)}

            def reference(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
                return dict(zip(outputs, results(prepare([x.clone() for x in tensors.values()]))))

        self.recorder.number(call)
        self.recorder.note_origin(
            call, dumped, [inputs, tree_leaves(self.entries[key].get("input_args"))]
        )
        reporter.finish(call, reporter.begin(call), outputs, reference)

    def parent_of(self, key: str) -> str:
        parent = self.parents.get(key) or self.parents.get(key.removesuffix("backward") + "forward")
        return parent if isinstance(parent, str) else ""


def _is_same(a: Tensor, b: Tensor) -> bool:
    """Whether they are the same elements in the same order."""
    if (a.data_ptr(), a.numel()) != (b.data_ptr(), b.numel()):
        return False
    same_view = (a.shape, a.stride()) == (b.shape, b.stride())
    return same_view or (a.is_contiguous() and b.is_contiguous())
