"""Watches a kernel's PyTorch calls: guards and poisons what it allocates, and notes the rest."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .meter import Mode, computes, name_of
from .values import type_name

GUARD_BYTES = 16384
MOST_WATCHED = 64

UNSET = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
FILLED = {"zeros", "zeros_like", "new_zeros", "ones", "ones_like", "full", "full_like", "new_full"}


class Watch(Mode):
    def __init__(self, poison: int) -> None:
        super().__init__()
        self.poison = poison
        self.computed: set[str] = set()
        self.guarded: list[tuple[torch.Tensor, torch.Size, torch.Tensor]] = []
        self.overrun: str | None = None

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise torch.compile would run the kernel's source, and not what it compiles."""
        return True

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if getattr(func, "is_view", False):
            return result
        name = name_of(func)
        if (name in UNSET or name in FILLED) and "out" not in (kwargs or {}):
            self.guard(result, name in UNSET)
        elif computes(name):
            self.computed.add(name)
        return result

    def guard(self, tensor: torch.Tensor, unset: bool) -> None:
        plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided
        if not plain or tensor.is_meta or tensor.numel() == 0 or tensor.is_pinned():
            return
        # The guard lies behind the elements only, so that the tensor still starts its storage.
        storage = tensor.untyped_storage()
        size = storage.nbytes()
        storage.resize_(size + GUARD_BYTES)
        whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
        whole[0 if unset else size :].fill_(self.poison)
        self.guarded.append((tensor, tensor.shape, whole[size:]))
        if len(self.guarded) > MOST_WATCHED:
            self.inspect(*self.guarded.pop(MOST_WATCHED // 2))

    def inspect(self, tensor: torch.Tensor, shape: torch.Size, guard: torch.Tensor) -> None:
        """A tensor that was resized may rightly have grown into its guard."""
        storage = tensor.untyped_storage()
        intact = tensor.shape == shape and storage.nbytes() == guard.storage_offset() + GUARD_BYTES
        if self.overrun is None and intact and bool((guard != self.poison).any()):
            last = int((guard != self.poison).nonzero()[-1]) // tensor.element_size() + 1
            self.overrun = (
                f"the kernel wrote up to {last} element{'s' if last > 1 else ''} past the end of "
                f"a {type_name(tensor.dtype)}{list(shape)} that it allocated"
            )

    def find_overrun(self) -> str | None:
        for entry in self.guarded:
            self.inspect(*entry)
        return self.overrun


class WatchBesideCompiler(Watch):
    """Keeps torch.compile from compiling the watch itself."""

    __torch_dispatch__ = Watch.__torch_dispatch__

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return True


def new_watch(poison: int) -> tuple[Watch, Any]:
    """A watch, and the context that puts it in force."""
    if "torch._dynamo" not in sys.modules:
        watch = Watch(poison)
        return watch, watch
    watch = WatchBesideCompiler(poison)
    # Under any dispatch mode, an older torch.compile compiles nothing.
    usable = hasattr(TorchDispatchMode, "ignore_compile_internals")
    return watch, watch if usable else contextlib.nullcontext()
