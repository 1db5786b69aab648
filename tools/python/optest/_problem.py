"""What `check --reference` needs to know: a reference, and how to make valid calls of it."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Union

import torch

from ._protocol import Reply
from ._worker import load_module

Value = Union[int, bool, float, str, None]
Sizes = Mapping[str, Value]


@dataclass(frozen=True)
class Size:
    """A size or an option of the calls. Without `allowed`, it is any integer from 1 up."""

    name: str
    usual: Value
    allowed: tuple[Value, ...] = ()


class Rejected(Exception):
    """These sizes make no valid call."""


class Problem:
    """Each format of problem file has a subclass."""

    name: str
    sizes: Sequence[Size] = ()
    # The problem's own points. A size that one leaves out has its usual value.
    given: Sequence[Sizes] = ()
    dtypes: Sequence[str] = ("float32", "float16", "bfloat16")
    only_dtypes: bool = False  # whether --dtype can only choose among `dtypes`
    kernel_name: str = "kernel"
    # Whether a kernel that raises at sizes other than the given ones has only refused them.
    kernel_may_fix_sizes: bool = False
    # Whether to try signed data too where a torch.rand is passed on as it was drawn.
    signed_rand: bool = False
    # Whether `reference` builds a module anew for each size, whose weights may be huge.
    builds_for_sizes: bool = False
    notes: Sequence[str] = ()
    files: Sequence[str] = ()  # that it was read from, besides the one named

    def sizes_for(self, dtype: torch.dtype) -> Sequence[Size]:
        """For a problem whose sizes depend on the type. It may run the reference."""
        return self.sizes

    def given_for(self, dtype: torch.dtype) -> Sequence[Sizes]:
        return self.given

    def inputs(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[Any]:
        """The arguments of one call. Torch's random draws in here are replaced by patterns."""
        raise NotImplementedError

    def reference(self, dtype: torch.dtype, sizes: Sizes) -> Callable[..., Any]:
        """A function, or a module of that type on the CPU."""
        raise NotImplementedError

    def load_kernel(self, path: Path, name: str | None) -> tuple[Any, ModuleType | None]:
        module = load_once(path)
        return find(module, name or self.kernel_name, "--kernel"), module

    def kernel(
        self,
        found: Any,
        module: ModuleType | None,
        dtype: torch.dtype,
        sizes: Sizes,
        device: torch.device,
    ) -> Callable[..., Any]:
        """What to call, given what `load_kernel` found."""
        return built(found, dtype, device)

    def argument_names(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[str]:
        return parameter_names(self.reference(dtype, sizes))

    def output_names(self) -> Sequence[str]:
        return ()


def load_once(path: Path) -> ModuleType:
    """One file often holds both the reference and the kernel, and may register a custom op."""
    for name in (path.stem, f"{path.stem}_under_test"):
        if getattr(sys.modules.get(name), "__file__", None) == str(path.resolve()):
            return sys.modules[name]
    return load_module(str(path))


def find(module: ModuleType, name: str, flag: str) -> Any:
    """The module's member of that name, which may be dotted."""
    found: Any = module
    try:
        for part in name.split("."):
            found = getattr(found, part)
    except AttributeError:
        own = [
            key
            for key, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        has = f"; it defines {', '.join(own[:12])}" if own else ""
        problem = f"{module.__file__} defines no `{name}`{has}"
        raise Reply("invalid", f"{problem}\ndefine it, or name one: {flag} FILE.py:NAME") from None
    return found


def built(found: Any, dtype: torch.dtype, device: torch.device) -> Callable[..., Any]:
    """A function as it is; a module, or one made from its class, of that type on that device."""
    if isinstance(found, type) and issubclass(found, torch.autograd.Function):
        found = found.apply
    elif isinstance(found, type) and issubclass(found, torch.nn.Module):
        found = converted(found(), dtype, device)
    elif isinstance(found, torch.nn.Module):
        found = converted(copy.deepcopy(found), dtype, device)
    function: Callable[..., Any] = found
    return function


def converted(module: torch.nn.Module, dtype: torch.dtype, device: torch.device) -> torch.nn.Module:
    """A module that mixes float types has chosen them, and keeps them."""
    tensors = [*module.parameters(), *module.buffers()]
    uniform = len({tensor.dtype for tensor in tensors if tensor.is_floating_point()}) == 1
    takes = dtype.is_floating_point and dtype.itemsize > 1
    if uniform and takes:
        # Not Module.to, which would cast a complex buffer too, and so drop its imaginary part.
        module._apply(lambda x: x.to(dtype) if x.is_floating_point() else x)
    return module.to(device)


def parameter_names(function: Callable[..., Any]) -> list[str]:
    """Of those that can be passed by position."""
    try:
        is_module = isinstance(function, torch.nn.Module)
        signature = inspect.signature(getattr(function, "forward") if is_module else function)  # noqa: B009
    except (TypeError, ValueError):  # A built-in function may have none.
        return []
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [p.name for p in signature.parameters.values() if p.kind in positional]
