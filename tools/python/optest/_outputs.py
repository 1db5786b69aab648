"""How an operator's outputs reach a kernel as `out`, or come back as what it returns.

A written argument is neither: the kernel has it among its inputs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._protocol import Message, Reply


def fresh_outputs(message: Message) -> list[int]:
    """The indices of those that are no written argument, absent or not."""
    return [i for i, output in enumerate(message["declared_outputs"]) if "writes" not in output]


def overwritten_inputs(message: Message) -> list[Message]:
    outputs = [output for output in message["outputs"] if output is not None]
    return [o for i, o in enumerate(outputs) if "writes" in o or (i == 0 and message["in_place"])]


def out_argument(message: Message, tensor_of: Callable[[Message], Any], first_input: Any) -> Any:
    """One tensor, or a tuple with None for each absent output."""
    specs = [message["outputs"][i] for i in fresh_outputs(message)]
    tensors = [None if spec is None else tensor_of(spec) for spec in specs]
    if message["in_place"]:
        tensors[0] = first_input
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


def store_results(
    result: Any, message: Message, store: Callable[[Any, Message], None]
) -> list[int]:
    """Stores what a kernel returned, and lists the optional outputs that it did not give."""
    declared, fresh = message["declared_outputs"], fresh_outputs(message)
    if len(declared) == 1:
        if fresh:
            store(result, message["outputs"][0])
        return []
    values = list(result) if isinstance(result, (tuple, list)) else [result]
    if len(values) == len(declared) or not fresh:
        # It may hand back its written arguments too, each in its place.
        values = [values[i] for i in fresh]
    if len(values) > len(fresh):
        names = ", ".join(declared[i]["name"] for i in fresh)
        raise Reply("failed", f"the kernel returned {len(values)} values; expected {names}")
    omitted = []
    for position, index in enumerate(fresh):
        spec, value = message["outputs"][index], values[position : position + 1]
        if spec is None:
            continue
        try:
            if value and value[0] is not None:
                store(value[0], spec)
            elif spec["optional"]:
                omitted.append(index)
            else:
                names = ", ".join(declared[i]["name"] for i in fresh)
                raise Reply("failed", f"the kernel returned nothing for it; expected {names}")
        except Reply as reply:
            if reply.message["status"] == "failed":
                text = f"output `{spec['name']}`: {reply.message['message']}"
                reply.message.update(message=text, output=index)
            raise
    return omitted
