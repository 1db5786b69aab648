"""Reports the calls in an msprobe dump.json, as the recorder would have reported them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .._checking.meter import Mode
from .._protocol import Message, Reply
from .._pt_files import load_tensor
from . import aten
from .msprobe_entries import NotJudged, drawn_like, function_named, tensors_in, value_of
from .places import Place, Places
from .recorder import Recorder

# As in Functional.conv2d.0.forward. Whole modules are left out, since their calls are there too.
_KEY = re.compile(r"(?!Module\.)(?P<api>.+)\.\d+\.(?P<direction>forward|backward)")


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
            self.recorder.origins.sought.clear()
            self.recorder.sampler.per_signature = 1
            note = f"the dump holds no tensors, so its calls ran on {self.device} with data drawn"
            self.recorder.reporter.note(f"{note} from its statistics")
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
        self.places.place, reporter = Place(module, key, backward), self.recorder.reporter
        # A single ATen call can have a built-in operator's limits, be sliced, and be saved.
        op, arguments, made = listener.calls[0]
        names = [next((n for n, y in made.items() if _is_same(x, y)), "") for x in own]
        reference = None
        if len(listener.calls) == 1 and all(names) and not backward:
            call = self.recorder.new_call(op.name(), arguments)
            outputs = {name: x.reshape(made[name].shape) for name, x in zip(names, dumped)}
        else:
            arguments = aten.Arguments({f"input{i}": x for i, x in enumerate(inputs)})
            call = self.recorder.new_call(api, arguments)
            outputs = {f"output{i}": x for i, x in enumerate(dumped)}

            def reference(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
                return dict(zip(outputs, results(prepare([x.clone() for x in tensors.values()]))))

        numbers = self.entries[key].get("input_args"), self.entries[key].get("input_kwargs")
        self.recorder.origins.examine(call, dumped, [inputs, numbers])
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
