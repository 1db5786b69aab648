"""Says where in a model a call is made, from the Python stack and from autograd's graph."""

from __future__ import annotations

import sys
import weakref
from collections import OrderedDict
from dataclasses import dataclass, replace
from types import FrameType

import torch
from torch.nn import Module

# Of the forward calls, this many are remembered for their backward passes.
MOST_NODES = 200_000


@dataclass(frozen=True)
class Place:
    module: str = ""  # its path, as named_modules gives it; the model itself has its class's name
    line: str = ""  # the innermost one outside PyTorch
    backward: bool = False


class Places:
    """It sets no hooks on the model, as PyTorch leaves some fast paths where it finds one."""

    def __init__(self) -> None:
        self.paths: weakref.WeakKeyDictionary[Module, str] = weakref.WeakKeyDictionary()
        self.roots: weakref.WeakSet[Module] = weakref.WeakSet()
        self.nodes: OrderedDict[int, Place] = OrderedDict()

    def current(self) -> Place:
        node = torch._C._current_autograd_node()
        here = self.on_stack()
        # A module that runs during the backward pass is being recomputed from a checkpoint.
        if node is not None and not here.module:
            here = replace(self.nodes.get(node._sequence_nr(), here), backward=True)
        # Autograd numbers a node just before the forward call that it belongs to.
        self.nodes.setdefault(torch.autograd._get_sequence_nr() - 1, here)  # type: ignore[attr-defined]
        if len(self.nodes) > MOST_NODES:
            self.nodes.popitem(last=False)
        return here

    def on_stack(self) -> Place:
        modules: list[Module] = []  # the innermost first
        line = ""
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_code.co_name != "_engine_run_backward":
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if not line and package not in ("torch", "optest"):
                line = f"{frame.f_code.co_filename}:{frame.f_lineno}"
            if frame.f_code.co_name in ("_call_impl", "forward"):
                owner = frame.f_locals.get("self")
                if isinstance(owner, Module):
                    modules.append(owner)
            frame = frame.f_back
        return Place(self.path_of(modules) if modules else "", line)

    def path_of(self, modules: list[Module]) -> str:
        root = modules[-1]
        if root not in self.roots:
            self.roots.add(root)
            # A part that is called on its own keeps the path that it has in the whole.
            if root not in self.paths:
                self.paths.update((module, path) for path, module in root.named_modules())
                self.paths[root] = type(root).__name__
        # One that was made on the spot, such as a loss, counts as part of its caller.
        return next(self.paths[module] for module in modules if module in self.paths)
