"""Models for the tests of `audit`, and a stand-in for a device with wrong operators."""

import torch
from torch import nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten


class Block(nn.Module):
    def __init__(self, width, fused):
        super().__init__()
        self.fused = fused
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.RMSNorm(width, 1e-6)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width, bias=False)
        self.up, self.down = nn.Linear(width, 80), nn.Linear(80, width)
        self.act = nn.GELU() if fused else nn.SiLU()

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        if self.fused:
            y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            hidden = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
            y = (q @ k.mT / 4).masked_fill(hidden, -torch.inf).softmax(-1) @ v
        x = x + self.out(y.transpose(1, 2).flatten(2))
        return x + self.down(self.act(self.up(self.norm2(x))))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix = nn.Embedding(101, 48), nn.Conv1d(48, 48, 3, padding=1)
        self.blocks = nn.Sequential(Block(48, fused=True), Block(48, fused=False))
        self.drop, self.head = nn.Dropout(0.1), nn.Linear(48, 101)
        self.loss = nn.CrossEntropyLoss()

    def forward(self, tokens, targets):
        x = self.mix(self.embed(tokens).mT).mT
        return self.loss(self.head(self.drop(self.blocks(x))).flatten(0, 1), targets.flatten())


def training_step(dtype):
    """Makes the model, and returns it with a function that trains it once and gives the loss."""
    torch.manual_seed(0)
    model, tokens = Transformer().to(dtype), torch.randint(0, 101, (3, 20))
    optimizer = torch.optim.AdamW(model.parameters(), foreach=dtype == torch.bfloat16)

    def step():
        loss = model(tokens[:, :-1], tokens[:, 1:])
        loss.backward()
        optimizer.step()
        return loss

    return model, step


def changed(change, output=0):
    """A fault that applies `change` to one of the right results."""

    def kernel(op, *args, **kwargs):
        results = op(*args, **kwargs)
        target = results if torch.is_tensor(results) else results[output]
        target.copy_(change(target.clone()))
        return results

    return kernel


def last_zeroed(y):
    y[..., -1] = 0
    return y


def one_changed(y):
    y[(1,) * y.dim()] += 0.01 * y.abs().max()
    return y


def with_argument(position, change):
    def kernel(op, *args, **kwargs):
        return op(*args[:position], change(args[position]), *args[position + 1 :], **kwargs)

    return kernel


def strides_ignored(x):
    return x.as_strided(x.shape, x.contiguous().stride())


def writes_input(op, x, *args):
    result = op(x, *args)
    x[0, 0, 0] = 0
    return result


# The operator, which of its calls goes wrong, how, and the module that makes that call.
FORWARD = [
    (aten.embedding.default, 0, with_argument(1, lambda i: i.clamp(max=90)), "embed"),
    (aten.convolution.default, 0, with_argument(2, lambda bias: None), "mix"),
    (aten.native_layer_norm.default, 0, with_argument(4, lambda eps: 1e-3), "blocks.0.norm1"),
    (aten.native_layer_norm.default, 1, changed(lambda y: y * 1.001, 2), "blocks.1.norm1"),
    (aten._scaled_dot_product_flash_attention_for_cpu.default, 0, changed(one_changed), "blocks.0"),
    (aten.gelu.default, 0, lambda op, x: op(x, approximate="tanh"), "blocks.0.act"),
    (aten.silu.default, 0, writes_input, "blocks.1.act"),
    (aten.rsqrt.default, 1, changed(lambda y: y.half()), "blocks.1.norm2"),
    (aten.bmm.default, 0, changed(last_zeroed), "blocks.1"),
    (aten._softmax.default, 0, changed(lambda y: y * 0.999), "blocks.1"),
    (aten.addmm.default, 2, with_argument(1, lambda a: last_zeroed(a.clone())), "blocks.0.down"),
    (aten.nll_loss_forward.default, 0, changed(lambda y: y * 57 / 56), "loss"),
]
BACKWARD = [
    (aten._log_softmax_backward_data.default, 0, changed(lambda y: y.bfloat16()), "loss"),
    (aten.mm.default, 3, with_argument(0, strides_ignored), "head"),
    (aten.silu_backward.default, 0, lambda op, grad, x: grad * x.sigmoid(), "blocks.1.act"),
    (aten._softmax_backward_data.default, 0, changed(one_changed), "blocks.1"),
    (aten.gelu_backward.default, 0, changed(last_zeroed), "blocks.0.act"),
    (aten.native_layer_norm_backward.default, 1, changed(lambda y: y / 2, 1), "blocks.0.norm1"),
    (aten.convolution_backward.default, 0, changed(lambda y: y.flip(-1), 1), "mix"),
    (aten.embedding_dense_backward.default, 0, changed(lambda y: y * 1.0001), "embed"),
]


class FaultyDevice(TorchDispatchMode):
    def __init__(self, faults):
        super().__init__()
        self.kernels = {(op, number): kernel for op, number, kernel, _ in faults}
        self.counts = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        number = self.counts[op] = self.counts.get(op, -1) + 1
        if (op, number) in self.kernels:
            return self.kernels[op, number](op, *args, **kwargs or {})
        return op(*args, **kwargs or {})
