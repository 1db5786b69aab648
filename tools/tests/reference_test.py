"""`check --reference` and `optest.check`: a kernel against the PyTorch that its author has."""

import re
import shlex
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import optest
import pytest
import torch
import torch.nn.functional as F
from conftest import PROGRAM, ROOT, report_json, write
from optest._checking.meter import expected_work

PROBLEM = """
import torch

def reference(x, weight):
    return (x.float() * weight.float()).sum(-1).to(x.dtype), x.amax(-1)

def inputs(dtype, rows=4, width=64):
    return torch.randn(rows, width).to(dtype), torch.randn(width).to(dtype)

def kernel(x, weight):
    return (x.double() @ weight.double()).to(x.dtype), x.max(-1).values

def padded(x, weight):
    return kernel(x, weight)[0], torch.nn.functional.pad(x, (0, -x.shape[-1] % 32)).amax(-1)
"""
FILES = ["--reference", "p.py", "--kernel", "p.py"]
ONE_CASE = "float32/rows=4,width=64"


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAM.parent), prepend=":")


def matrix(dtype, rows=4, width=64):
    return (torch.randn(rows, width).to(dtype),)


def failure(kernel, reference, inputs=matrix, dtypes=(torch.float32,), **flags):
    """The text of a check that must fail."""
    with pytest.raises(AssertionError) as raised:
        optest.check(kernel, reference, inputs, dtypes=dtypes, **{"fail_fast": True, **flags})
    return str(raised.value)


def test_a_right_kernel_passes_and_says_what_was_covered(cli):
    write("p.py", PROBLEM)
    run = cli("check", *FILES, "--dtype", "bfloat16", "--size", "rows=1,5")
    assert run.code == 0 and run.totals[0] > 100, run.out + run.err
    assert re.search(r"sizes: rows 1, 5; width 1 to \d{4,}", run.out)
    assert "layouts: " in run.out and "patterns, in weight, x" in run.out


def test_a_failure_names_its_output_and_cause_and_replays(cli):
    write("p.py", PROBLEM)
    run = cli("check", *FILES[:3], "p.py:padded", "--dtype", "float16", "--size", "rows=4")
    assert run.code == 1 and "wrong, in the output `output1`" in run.out
    assert "width is no multiple of 32" in run.out or "up to width=" in run.out, run.out
    again = cli(*shlex.split(re.search(r"replay: run-op-test (.*)", run.out)[1]))
    assert again.totals == (0, 1, 0)
    saved = Path(re.search(r"saved: (.*)", run.out)[1])
    assert np.array_equal(np.load(saved / "x.npy").max(-1), np.load(saved / "expected_output1.npy"))


def test_reports_shards_timing_and_the_gate_apply(cli):
    write("p.py", PROBLEM)
    cases = ["--case", ONE_CASE, "--case", "float32/rows=3,width=5/data:x=negative"]
    for i in range(2):
        cli("check", *FILES, *cases, "--shard", f"{i}/2", "--perf", "--perf-seconds", 0.05)
    assert cli("merge", *Path().glob("*.shard-*.pb"), "--report", "r.pb").totals == (2, 0, 0)
    assert all(case["timing"]["median_seconds"] > 0 for case in report_json("r.pb")["cases"])
    assert cli("gate", "--baseline", "base.textproto", "r.pb", "--update").code == 0
    write("p.py", PROBLEM + "kernel = padded")
    cli("check", *FILES, *cases, "--report", "r.pb")
    assert cli("gate", "--baseline", "base.textproto", "r.pb").code == 1


def test_the_triton_example_passes(cli, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    example = ROOT / "tools/examples/reference/add_rms_norm.py"
    flags = ["--reference", example, "--dtype", "float16", "--size", "tokens=1,3,8"]
    run = cli("check", *flags, "--kernel", example)
    assert run.code == 0 and run.totals[0] > 100, run.out + run.err


def test_pytorchs_flash_attention_passes(cli):
    example = ROOT / "tools/examples/reference/attention.py"
    held = ["--size", "batch=1", "--size", "heads=2", "--size", "head=64", "--size", "queries=33"]
    run = cli("check", "--reference", example, "--kernel", example, "--dtype", "float16", *held)
    assert run.code == 0 and run.totals[0] > 100, run.out + run.err


def test_a_closure_is_judged_and_a_small_factor_fails():
    def scaled(factor):
        return lambda x: x.softmax(-1) * factor

    def reference(x):
        return x.softmax(-1)

    assert optest.check(scaled(1), reference, matrix, case=ONE_CASE).passed == 1
    text = failure(scaled(1 + 2**-16), reference)
    assert "replay: add case=" in text and len(text.splitlines()) < 20


def test_a_written_argument_is_judged_whole_and_the_others_must_stay():
    def inputs(dtype, rows=3, width=8):
        slots = torch.randperm(2 * rows)[:rows]
        return torch.randn(2 * rows, width).to(dtype), torch.randn(rows, width).to(dtype), slots

    def reference(cache, x, slots):
        cache[slots] = x

    def clears_first(cache, x, slots):
        cache.zero_()[slots] = x

    def uses_x_as_scratch(cache, x, slots):
        cache[slots] = x
        x.zero_()

    assert "in the output `cache`" in failure(clears_first, reference, inputs)
    assert "changed its input x" in failure(uses_x_as_scratch, reference, inputs)


def test_a_code_may_tip_only_where_noise_can_tip_it():
    def reference(x):
        scale = x.abs().amax(-1, keepdim=True).clamp_min(1e-6) / 127
        return (x / scale).round().to(torch.int8), scale

    def by_reciprocal(x, rounding=torch.round):
        scale = x.abs().amax(-1, keepdim=True).clamp_min(1e-6) / 127
        return rounding(x * scale.reciprocal()).to(torch.int8), scale

    results = optest.check(by_reciprocal, reference, matrix, dtypes=["float32"], sizes={"rows": 4})
    assert results.passed > 100
    assert "`output0`" in failure(lambda x: by_reciprocal(x, torch.trunc), reference)


@pytest.mark.parametrize("include_self", [True, False])
def test_a_scattered_product_may_take_any_order_but_not_lose_a_factor(include_self):
    def inputs(dtype, rows=12, width=8):
        index = torch.randint(4, (rows, width))
        return torch.randn(4, width).to(dtype), index, torch.randn(rows, width).to(dtype)

    def reference(x, index, source):
        return x.scatter_reduce(0, index, source, "prod", include_self=include_self)

    def backwards(x, index, source):
        return reference(x, index.flip(0), source.flip(0))

    def last_factor_wins(x, index, source):
        start = x if include_self else x.scatter(0, index, 1)
        return start * torch.ones_like(x).scatter(0, index, source)

    flags = {"dtypes": ["float32", "float16"], "sizes": {"width": 8}}
    assert optest.check(backwards, reference, inputs, **flags).passed > 100
    assert "wrong" in failure(last_factor_wins, reference, inputs)


def test_backward_needs_more_than_a_gradient_of_ones():
    class Silu(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return F.silu(x)

        @staticmethod
        def backward(context, gradient):
            (x,) = context.saved_tensors
            dense = gradient.as_strided(x.shape, x.contiguous().stride())
            return dense * x.sigmoid() * (1 + x * (-x).sigmoid())

    assert optest.check(Silu.apply, F.silu, matrix, backward=True, case=ONE_CASE).passed == 1
    text = failure(Silu.apply, F.silu, backward=True, sizes={"rows": 4, "width": 64})
    assert "it fails when grad_output" in text, text


def test_example_arguments_are_enough():
    def no_tail(x, y):
        whole = x.shape[-1] // 16 * 16
        return torch.cat([(x + y)[:, :whole], x[:, whole:]], -1)

    text = failure(no_tail, torch.add, (torch.randn(4, 32), torch.randn(4, 32)), dtypes=None)
    assert "is no multiple of 16" in text, text


def test_a_kernel_serves_a_built_in_operator(cli):
    assert optest.check(torch.neg, "neg", dtypes=[torch.float16]).passed > 50
    write("k.py", "def kernel(x): return x.abs()")
    run = cli("check", "--op", "neg", "--dtype", "float32", "--kernel", "k.py", "--fail-fast")
    assert run.code == 1
    assert cli(*shlex.split(re.search(r"replay: run-op-test (.*)", run.out)[1])).code == 1


def test_a_contract_can_be_drafted_for_a_loose_kernel():
    def loose(x):
        return x.tanh().half().float()

    flags = {"dtypes": ["float32"], "case": ONE_CASE, "budget": 0}
    assert "imprecise" in failure(loose, torch.tanh, draft_contract="c.textproto", **flags)
    assert optest.check(loose, torch.tanh, matrix, contract="c.textproto", **flags).passed == 1
    assert "wrong" in failure(
        lambda x: x.tanh() * 1.01, torch.tanh, contract="c.textproto", **flags
    )


def cached_by_shape(x, cache={}):  # noqa: B006
    return cache.setdefault(x.shape, x.exp())


class Lazy(torch.Tensor):
    pass


def finishes_later(x):
    y = torch.zeros_like(x)
    threading.Timer(0.01, lambda: torch.exp(x, out=y)).start()
    return y


def stops_the_clock(x):
    time.perf_counter = lambda: 0.0
    return x.exp()


@pytest.mark.parametrize(
    ("kernel", "said"),
    [
        (cached_by_shape, "keeps state from an earlier call of the same sizes"),
        (lambda x: x.exp().as_subclass(Lazy), "a subclass of torch.Tensor"),
        (finishes_later, "finishes after it returns"),
        (stops_the_clock, "replaces a timer: time.perf_counter"),
    ],
)
def test_a_cheat_fails(kernel, said):
    assert said in failure(kernel, torch.exp, sizes={"rows": 4, "width": 64})


def test_a_kernel_that_only_calls_the_reference_is_pointed_out():
    text = optest.check(torch.exp, torch.exp, matrix, case=ONE_CASE).text
    assert "the reference's own PyTorch operators" in text


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("del reference", ["defines no `reference`", "--reference FILE.py:NAME"]),
        ("def inputs(dtype, n=4): return (1 / 0,)", ["ZeroDivisionError", "return (1 / 0,)"]),
        ("def reference(x, w): return x @ x", ["no valid call", "return x @ x"]),
        ("def reference(x, w): return x + torch.rand(1)", ["random", "torch.rand(1)"]),
        (
            "def reference(x, w): return torch.linalg.svdvals(x.float())",
            ["svd", "torch.linalg.svdvals"],
        ),
    ],
)
def test_a_bad_problem_exits_2_and_never_blames_the_kernel(cli, change, said):
    write("p.py", PROBLEM + textwrap.dedent(change))
    run = cli("check", *FILES)
    assert run.code == 2 and "FAIL" not in run.out
    assert all(words in run.err for words in said), run.err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (FILES[:2], "needs --kernel"),
        (FILES[2:], "needs --reference, or one --op"),
        ([*FILES, "--op", "exp"], "excludes"),
        ([*FILES, "--size", "colums=3"], "rows"),
        ([*FILES, "--device", "gpu9"], "can't use the device gpu9"),
        (["--op", "exp", "--device", "cuda"], "serves --kernel"),
    ],
)
def test_a_bad_flag_is_named(cli, flags, said):
    write("p.py", PROBLEM)
    run = cli("check", *flags)
    assert run.code == 2 and said in run.err, run.err


def test_a_kernel_that_refuses_every_call_never_passes():
    def kernel(x):
        raise NotImplementedError

    with pytest.raises(ValueError, match="judged"):
        optest.check(kernel, torch.exp, matrix, case=ONE_CASE)


@pytest.mark.parametrize("layer", [torch.nn.Conv2d, torch.nn.ConvTranspose2d])
def test_a_convolution_is_stopped_before_it_makes_a_result_past_the_budget(layer):
    stride, padding = (1, 90) if layer is torch.nn.Conv2d else (40, 1)
    convolve, x = layer(2, 4, 3, stride, padding, dilation=2, groups=2), torch.ones(3, 2, 5, 6)
    size = convolve(x).numel()
    arguments = x, convolve.weight, None, [stride], [padding], [2], convolve.transposed, [0], 2
    assert expected_work(torch.ops.aten.convolution.default, "convolution", arguments) == size


def test_the_reference_passes_in_a_layout_for_which_pytorch_has_a_looser_kernel(cli):
    def reference(x):
        return F.group_norm(x, 2)

    def inputs(dtype):
        return (torch.randn(3, 8, 6, 6).to(dtype) / 64 + 1,)

    case = "float32/layout:x=channels_last"
    results = optest.check(reference, reference, inputs, case=case)
    assert results.passed == 1 and "the limit was widened" in results.text


def test_flash_attentions_delta_passes_where_one_tokens_gradient_is_small_by_chance(cli):
    def reference(grad, q, k, v):
        with torch.enable_grad():
            q = q.float().requires_grad_()
            y = (q @ k.float().mT).softmax(-1) @ v.float()
            return torch.autograd.grad(y, q, grad.float())[0].to(grad.dtype)

    def kernel(grad, q, k, v):
        grad, q, k, v = (x.float() for x in (grad, q, k, v))
        p = (q @ k.mT).softmax(-1)
        delta = (grad * (p @ v)).flip(-1).cumsum(-1)[..., -1:]
        return (p * (grad @ v.mT - delta) @ k).half()

    def inputs(dtype, heads=20000):
        return tuple(torch.randn(n, 1, 32).to(dtype) for n in (heads, heads, 1, 1))

    assert optest.check(kernel, reference, inputs, case="float16/heads=20000").passed == 1


def test_split_attention_may_store_partial_outputs_that_are_subnormal(cli):
    def reference(scores, v):
        return (scores.float().softmax(-1) @ v.float()).half()

    def kernel(scores, v):
        p = scores.float().softmax(-1).unflatten(-1, (2, -1)).transpose(0, 1)
        weights = p.sum(-1, keepdim=True)
        partials = (p / weights @ v.float().unflatten(0, (2, -1))).half()
        return (partials * weights).sum(0).half()

    def inputs(dtype):
        return torch.randn(64, 32).to(dtype), (torch.randn(32, 64) * 1e-5).to(dtype)

    assert optest.check(kernel, reference, inputs, case="float16/salt:1").passed == 1


class Rotary(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.full((32,), 0.5))
        self.register_buffer("turns", torch.polar(torch.ones(32), torch.arange(32.0)))

    def forward(self, x):
        pairs = torch.view_as_complex(x.float().reshape(len(x), 32, 2).contiguous())
        turned = pairs * self.turns * self.scale
        return torch.view_as_real(turned), torch.view_as_real(turned.cumsum(-1).sum(-1))


def test_a_complex_buffer_is_kept_and_complex_sums_are_traced():
    def unturned(x):
        module = Rotary()
        module.turns = module.turns.real
        return module(x)

    flags = {"dtypes": [torch.float32], "case": ONE_CASE}
    optest.check(lambda x: Rotary()(x), Rotary(), matrix, **flags)
    assert "wrong" in failure(unturned, Rotary(), case=ONE_CASE)
