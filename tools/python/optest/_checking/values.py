"""Takes arguments and results apart into tensors that the arena can hold."""

from __future__ import annotations

import base64
import io
import pickle
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from .._protocol import Reply, explain


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def as_stored(tensor: torch.Tensor) -> torch.Tensor:
    """A complex number is stored as a pair, and several numbers packed in a byte as that byte."""
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj())
    return tensor.view(torch.uint8) if "_x2" in str(tensor.dtype) else tensor


def from_stored(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if tensor.dtype == dtype:
        return tensor
    return torch.view_as_complex(tensor) if dtype.is_complex else tensor.view(dtype)


def leaves(result: Any) -> Iterator[Any]:
    """What a function returned, without its nesting and its Nones."""
    if isinstance(result, (tuple, list, Mapping)):
        for part in result.values() if isinstance(result, Mapping) else result:
            yield from leaves(part)
    elif result is not None:
        yield result


class Arguments:
    """A call's distinct tensors, and a text of the rest that another process can read."""

    def __init__(self, arguments: Sequence[Any], names: Sequence[str]) -> None:
        self.given: list[torch.Tensor] = []
        self.names: list[str] = []
        pickles = []
        for position, argument in enumerate(arguments):
            name = names[position] if position < len(names) else f"argument{position}"
            pickles.append(self.take(argument, name))
        self.text = " ".join(base64.b64encode(each).decode() for each in pickles)

    def take(self, argument: Any, name: str) -> bytes:
        given, first = self.given, len(self.given)

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: Any) -> Any:
                if not isinstance(value, torch.Tensor):
                    return None
                if value.layout != torch.strided or value.is_quantized or value.is_nested:
                    raise Reply("invalid", f"{name} is sparse, nested or quantized; pass its parts")
                if not any(value is known for known in given):
                    given.append(value)
                return next(i for i, known in enumerate(given) if known is value), value.dtype

        buffer = io.BytesIO()
        try:
            Pickler(buffer).dump(argument)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            remedy = "pass a plain value, or let the reference and the kernel capture it"
            problem = f"the argument {name} can't be sent to the kernel: {explain(error)}"
            raise Reply("invalid", f"{problem}\n{remedy}") from None
        alone = isinstance(argument, torch.Tensor)
        self.names += [name if alone else f"{name}.{i}" for i in range(len(given) - first)]
        return buffer.getvalue()


def rebuild(text: str, tensors: Sequence[torch.Tensor]) -> list[Any]:
    """The arguments that `Arguments.text` describes, around these stored tensors."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: Any) -> Any:
            return from_stored(tensors[place[0]], place[1])

    return [Unpickler(io.BytesIO(base64.b64decode(each))).load() for each in text.split()]


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    def bits(tensor: torch.Tensor) -> torch.Tensor:
        dense = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        return dense.copy_(tensor.detach()).view(-1).view(torch.uint8)

    return a.shape == b.shape and a.dtype == b.dtype and torch.equal(bits(a), bits(b))
