"""The tests that people write today: random data at the default sizes, with each option in turn."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from .catalogue import Function, Kernel


def _calls(inputs: Function, dtype: torch.dtype) -> Iterator[tuple[Any, ...]]:
    parameters = inspect.signature(inputs).parameters.items()
    options = {name: p.default for name, p in parameters if isinstance(p.default, tuple)}
    usual = {name: values[0] for name, values in options.items()}
    yield inputs(dtype, **usual)
    for name, values in options.items():
        for value in values[1:]:
            yield inputs(dtype, **{**usual, name: value})


def _is_float(x: Any) -> bool:
    return isinstance(x, Tensor) and x.is_floating_point()


def _outputs(
    function: Function, call: tuple[Any, ...], backward: bool, wide: bool = False
) -> list[Tensor]:
    """Its results, its gradients if asked for, and its arguments as it left them."""
    copies = [
        x.to(torch.float32 if wide and _is_float(x) else x.dtype, copy=True)
        if isinstance(x, Tensor)
        else x
        for x in call
    ]
    leaves = [x.requires_grad_() for x in copies if backward and _is_float(x)]
    result = function(*copies)
    results = [] if result is None else [result] if isinstance(result, Tensor) else list(result)
    if backward:
        upstream = torch.randn(result.shape, generator=torch.Generator().manual_seed(0))
        results += torch.autograd.grad(result, leaves, upstream.bfloat16().to(result.dtype))
    return [x.detach() for x in (*results, *copies) if isinstance(x, Tensor)]


def _close(kernel: Kernel, call: tuple[Any, ...], **tolerances: Any) -> bool:
    got, expected = (
        _outputs(f, call, kernel.backward) for f in (kernel.function, kernel.reference)
    )
    got, expected = ([x.float() if x.itemsize == 1 else x for x in xs] for xs in (got, expected))
    try:
        torch.testing.assert_close(got, expected, **tolerances)
    except AssertionError:
        return False
    return True


def _within_twice_the_error(kernel: Kernel, call: tuple[Any, ...]) -> bool:
    """FlashAttention's rule. The truth is the reference on float32 arguments, as in its tests.

    So in float32 the reference has no error, and assert_close's absolute tolerance is added.
    """
    got, plain = (_outputs(f, call, kernel.backward) for f in (kernel.function, kernel.reference))
    truth = _outputs(kernel.reference, call, kernel.backward, wide=True)

    def error(x: Tensor, true: Tensor) -> float:
        x, true = x.double(), true.double()
        return float((x - true).masked_fill(x == true, 0).abs().max())

    return all(
        error(x, true) <= 2 * error(own, true) + 1e-5
        for x, own, true in zip(got, plain, truth, strict=True)
    )


PEERS: dict[str, Callable[[Kernel, tuple[Any, ...]], bool]] = {
    "assert_close": _close,
    "assert_close at 1e-2": lambda kernel, call: _close(kernel, call, rtol=1e-2, atol=1e-2),
    "twice the reference's error": _within_twice_the_error,
}


def fails(peer: str, kernel: Kernel, seed: int) -> bool:
    torch.manual_seed(seed)
    calls = (call for dtype in kernel.dtypes for call in _calls(kernel.inputs, dtype))
    return not all(PEERS[peer](kernel, call) for call in calls)
