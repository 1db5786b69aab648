"""The layers of today's models: PyTorch's own operators and autograd, in float64."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
import torch.nn.functional as functional
from torch.nn.attention.bias import causal_lower_right

from .golden import FLOATS, Array, Golden, narrow, tensor

Draw = Callable[..., Array]


def attention(draw: Draw, rng: np.random.Generator) -> Iterator[Golden]:
    inputs = {"q": draw(1, 4, 5, 8), "k": draw(1, 2, 11, 8), "v": draw(1, 2, 11, 6)}
    q = tensor(inputs["q"])
    k, v = (tensor(inputs[name]).repeat_interleave(2, 1) for name in "kv")
    every = torch.ones(5, 11, dtype=torch.bool)
    kept = rng.random((5, 11)) < 0.7
    kept[2] = False

    def attend(seen: torch.Tensor, attributes: str, **more: Array) -> Golden:
        output = functional.scaled_dot_product_attention(q, k, v, seen)
        lse = (q @ k.mT / 8**0.5).masked_fill(~seen, -np.inf).logsumexp(-1)
        return Golden("attention", inputs | more, output.numpy(), attributes, {"lse": lse.numpy()})

    yield attend(every, "")
    yield attend(every.tril(), "causal=top_left")
    yield attend(causal_lower_right(5, 11)._materialize(), "causal=bottom_right")
    yield attend(every.tril(2).triu(-1), "window_left=1 window_right=2")
    yield attend(torch.from_numpy(kept), "", mask=kept)
    bias = draw(4, 1, 11)
    scores = 2 * torch.tanh(q @ k.mT * 0.75 / 2) + tensor(bias)
    lse = {"lse": scores.logsumexp(-1).numpy()}
    output = (scores.softmax(-1) @ v).numpy()
    yield Golden("attention", inputs | {"mask": bias}, output, "scale=0.75 softcap=2", lse)


def paged_attention(draw: Draw) -> Golden:
    inputs = {"q": draw(2, 4, 8), "k_cache": draw(5, 3, 2, 8), "v_cache": draw(5, 3, 2, 8)}
    table, lengths = np.array([[4, 0, 2], [1, 3, -1]], "int32"), np.array([7, 6], "int32")
    rows = []
    for q, pages, length in zip(tensor(inputs["q"]), table, lengths, strict=True):
        k, v = (
            tensor(inputs[name][pages]).flatten(0, 1)[:length].transpose(0, 1)
            for name in ("k_cache", "v_cache")
        )
        rows.append(functional.scaled_dot_product_attention(q[:, None], k, v, enable_gqa=True))
    inputs |= {"block_table": table, "lengths": lengths}
    return Golden("paged_attention", inputs, torch.stack(rows)[:, :, 0].numpy())


def rope(draw: Draw, interleaved: bool) -> Golden:
    """As a product of complex numbers."""
    inputs = {"x": draw(2, 2, 3, 8), "cos": draw(5, 3), "sin": draw(5, 3)}
    positions = np.array([[4, 0, 2], [1, 1, 3]])
    x = tensor(inputs["x"])
    real, imaginary = ([0, 2, 4], [1, 3, 5]) if interleaved else ([0, 1, 2], [3, 4, 5])
    turns = torch.complex(tensor(inputs["cos"]), tensor(inputs["sin"]))[positions][:, None]
    turned = torch.complex(x[..., real], x[..., imaginary]) * turns
    x[..., real], x[..., imaginary] = turned.real, turned.imag
    return Golden(
        "rope", inputs | {"positions": positions}, x.numpy(), f"interleaved={interleaved}"
    )


def rows(draw: Draw) -> Iterator[Golden]:
    x = draw(4, 18)
    gate, factor = tensor(x).chunk(2, -1)
    yield Golden("swiglu", {"x": x}, (functional.silu(gate) * factor).numpy())
    for form in ("none", "tanh"):
        y = functional.gelu(gate, approximate=form) * factor
        yield Golden("geglu", {"x": x}, y.numpy(), f"approximate={form}")
    values, indices = tensor(x).sort(dim=0, descending=True, stable=True)
    yield Golden(
        "sort", {"x": x}, values.numpy(), "axis=0 descending=true", {"indices": indices.numpy()}
    )
    shares, experts = tensor(x).softmax(-1).sort(descending=True, stable=True)
    shares, chosen = shares[:, :3], {"experts": experts[:, :3].numpy()}
    yield Golden("moe_gate", {"logits": x}, shares.numpy(), "k=3 renormalize=false", chosen)
    yield Golden("moe_gate", {"logits": x}, (shares / shares.sum(-1, True)).numpy(), "k=3", chosen)
    targets = np.array([17, -100, 0, 5])
    for smoothing in (0, 0.2):
        losses = functional.cross_entropy(
            tensor(x), torch.from_numpy(targets), reduction="none", label_smoothing=smoothing
        )
        inputs = {"logits": x, "targets": targets}
        yield Golden("cross_entropy", inputs, losses.numpy(), f"label_smoothing={smoothing}")


def indexed(draw: Draw) -> Iterator[Golden]:
    x, source, index = draw(3, 5), draw(3, 4), np.array([4, 0, 4, 2])
    y = tensor(x).index_add(1, torch.from_numpy(index), tensor(source), alpha=0.5)
    yield Golden(
        "index_add", {"x": x, "index": index, "source": source}, y.numpy(), "axis=1 alpha=0.5"
    )
    values = draw(4)
    for first, accumulate in (([0, 1, 2, -1], False), ([1, 1, 1, 0], True)):
        y = tensor(x).index_put(
            (torch.tensor(first), torch.tensor(index)), tensor(values), accumulate
        )
        inputs = {"x": x, "values": values, "indices2": np.array(first), "indices3": index}
        yield Golden("index_put", inputs, y.numpy(), f"accumulate={accumulate}")


def images(draw: Draw) -> Iterator[Golden]:
    x, weight, bias = draw(2, 4, 6, 7), draw(6, 2, 2, 3), draw(6)
    padded = functional.pad(tensor(x), (0, 1, 2, 0))
    y = functional.conv2d(padded, tensor(weight), tensor(bias), (1, 2), 0, (2, 1), 2)
    attributes = "strides=1,2 pads=2,0,0,1 dilations=2,1 groups=2"
    yield Golden("conv2d", {"x": x, "weight": weight, "bias": bias}, y.numpy(), attributes)
    for ceil_mode in (False, True):
        attributes = f"window=3,2 strides=2,2 pads=1,1,1,1 ceil_mode={ceil_mode}"
        y = torch.max_pool2d(tensor(x), (3, 2), 2, 1, ceil_mode=ceil_mode)
        yield Golden("max_pool2d", {"x": x}, y.numpy(), attributes)
        for counts in (False, True):
            y = functional.avg_pool2d(tensor(x), (3, 2), 2, 1, ceil_mode, counts)
            yield Golden("avg_pool2d", {"x": x}, y.numpy(), f"{attributes} count_pads={counts}")
    weight, bias = draw(4), draw(4)
    y = functional.group_norm(tensor(x), 2, tensor(weight), tensor(bias))
    yield Golden("group_norm", {"x": x, "weight": weight, "bias": bias}, y.numpy(), "groups=2")


def gradients(draw: Draw) -> Iterator[Golden]:
    inputs = {"grad": draw(2, 3, 9), "x": draw(2, 3, 9), "weight": draw(9)}
    grad, x, weight = (tensor(value).requires_grad_() for value in inputs.values())
    bias = torch.zeros_like(weight, requires_grad=True)
    for name, y, leaves in (
        ("rms_norm_backward", functional.rms_norm(x, [9], weight, 1e-5), (x, weight)),
        ("layer_norm_backward", functional.layer_norm(x, [9], weight, bias), (x, weight, bias)),
    ):
        dx, *rest = (d.numpy() for d in torch.autograd.grad(y, leaves, grad))
        yield Golden(name, inputs, dx, "", dict(zip(("dweight", "dbias"), rest, strict=False)))
    y = torch._softmax_backward_data(grad, x, 1, torch.float64).detach()
    yield Golden(
        "softmax_backward", {"grad": inputs["grad"], "y": inputs["x"]}, y.numpy(), "axis=1"
    )


def grouped_matmul(draw: Draw) -> Golden:
    a, b, sizes = draw(7, 5), draw(4, 5, 3), np.array([2, 0, 4, 1])
    y = torch.einsum("tk,tkn->tn", tensor(a), tensor(np.repeat(b, sizes, 0)))
    return Golden("grouped_matmul", {"a": a, "b": b, "group_sizes": sizes}, y.numpy())


def goldens() -> Iterator[Golden]:
    rng = np.random.default_rng(7)
    for dtype in FLOATS:

        def draw(*shape: int, dtype: str = dtype) -> Array:
            return narrow(rng.normal(size=shape), dtype)

        yield from attention(draw, rng)
        yield from (
            paged_attention(draw),
            rope(draw, False),
            rope(draw, True),
            grouped_matmul(draw),
        )
        for family in (rows, indexed, images, gradients):
            yield from family(draw)
