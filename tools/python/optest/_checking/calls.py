"""Makes one call of a problem: runs `inputs`, and then the reference, plainly."""

from __future__ import annotations

import contextlib
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from .._problem import Problem, Sizes
from .._protocol import Reply, explain
from .draws import DERIVED, SCALED, Draws, call_inputs
from .meter import Meter, OverBudget
from .values import Arguments, as_stored, leaves, rebuild, same_bits


def seed_all(seed: int) -> None:
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


def without_module_gradients(function: Any, wanted: bool) -> Any:
    """A context. A module's parameters ask for gradients whether anyone wants them or not."""
    is_module = isinstance(function, torch.nn.Module)
    return torch.no_grad() if is_module and not wanted else contextlib.nullcontext()


@contextlib.contextmanager
def rejections(culprit: str) -> Iterator[None]:
    """Turns whatever the user's code raises into the reply that drops this call."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Reply:
        raise
    except (OverBudget, MemoryError):
        raise Reply("over_budget", "") from None
    except (Exception, SystemExit) as error:
        reply = Reply("rejected", explain(error))
        reply.message["by"] = culprit
        raise reply from None


class Call:
    def __init__(
        self,
        problem: Problem,
        reference: Callable[..., Any],
        dtype: torch.dtype,
        sizes: Sizes,
        draws: Draws,
    ) -> None:
        self.reference, self.draws = reference, draws
        with rejections("inputs"):
            returned = call_inputs(draws, lambda: problem.inputs(dtype, sizes))
        arguments = Arguments(returned, problem.argument_names(dtype, sizes))
        self.text, self.names = arguments.text, arguments.names
        draws.name_after(arguments.given, self.names)
        self.origins = [draws.origins_of(tensor) for tensor in arguments.given]
        self.marked = [i for i, tensor in enumerate(arguments.given) if tensor.requires_grad]
        self.pairs = [i for i, tensor in enumerate(arguments.given) if tensor.is_complex()]
        self.device = next((str(t.device) for t in arguments.given if not t.is_cpu), None)
        self.tensors = [as_stored(tensor.detach()).cpu() for tensor in arguments.given]
        self.results: list[Any] = []
        self.written: list[int] = []

    def function(self, *tensors: torch.Tensor) -> Any:
        """The reference, as a function of the tensors alone."""
        wanted = any(tensor.requires_grad for tensor in tensors)
        with without_module_gradients(self.reference, wanted):
            return self.reference(*rebuild(self.text, tensors))

    def copies(self, differentiated: Sequence[int]) -> list[torch.Tensor]:
        return [t.clone().requires_grad_(i in differentiated) for i, t in enumerate(self.tensors)]

    def run(self, meter: Meter) -> None:
        copies = self.copies(self.marked)
        with rejections("reference"), meter:
            self.results = list(leaves(self.function(*copies)))
        self.written = [
            i
            for i, (copy, tensor) in enumerate(zip(copies, self.tensors))
            if copy._version > 0 or not same_bits(copy, tensor)
        ]

    def closeness(self, index: int) -> int:
        """To the draw that an argument follows most directly from."""
        return max(self.origins[index].values(), default=DERIVED)

    def needs_gradient(self, index: int) -> bool:
        """A table of cosines or a mask is a float too, but a kernel rightly gives it none."""
        return index in self.marked or self.closeness(index) >= SCALED

    def differentiable(self) -> list[int]:
        """The arguments that `inputs` marked, or else every float that was drawn."""
        floats = [
            i
            for i, tensor in enumerate(self.tensors)
            if tensor.is_floating_point() and tensor.itemsize > 1 and i not in self.written
        ]
        return self.marked or [i for i in floats if self.origins[i]] or floats

    def not_finite(self) -> set[str]:
        return {
            name
            for name, tensor in zip(self.names, self.tensors)
            if tensor.is_floating_point() and not is_finite(tensor)
        }


def is_finite(tensor: torch.Tensor) -> bool:
    return bool((tensor.float() if tensor.itemsize == 1 else tensor).isfinite().all())
