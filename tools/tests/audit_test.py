"""`audit` and `optest.audit`: each call of a model is judged on the inputs that it got."""

import json
import shlex
import sys
import textwrap
from pathlib import Path

import optest
import pytest
import torch
from conftest import report_json, write
from data import small_models
from optest._auditing import limits
from optest._auditing.aten import Arguments, by_name, results_of
from optest._auditing.stream import Snapshot
from optest._tracing import Contract
from torch import nn

aten = torch.ops.aten

# Takes the place of the CPU's own kernel, so the fault is out of sight of every Python hook.
BROKEN_MODEL = """
import sys, warnings
import torch
from torch import nn

warnings.simplefilter("ignore")
library = torch.library.Library("aten", "IMPL")
library.impl("hardswish", lambda x: x * (x + 3).clamp(0, 6) * 0.1667, "CPU")
library.impl("tanh", lambda x: 2 * (2.001 * x).sigmoid() - 1, "CPU")
"""
MODEL = """
model = nn.Sequential(nn.Linear(24, 40), nn.Tanh(), nn.Linear(40, 40), nn.Hardswish())
with torch.inference_mode():
    for _ in range(int(sys.argv[2])):
        model(torch.randn(24, 33).T).cumsum(0)
print("arguments:", sys.argv[1:], __name__)
"""


def script(text):
    return write("script.py", "import torch\n" + textwrap.dedent(text))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_right_training_step_passes_and_is_left_as_it_was(cli, dtype):
    def state(model, loss):
        parameters = list(model.parameters())
        return [loss, torch.get_rng_state(), *parameters, *(p.grad for p in parameters)]

    model, step = small_models.training_step(dtype)
    alone = state(model, step())
    model, step = small_models.training_step(dtype)
    with optest.audit(per_signature=100) as found:
        loss = step()
    assert all(map(torch.equal, alone, state(model, loss)))
    # PyTorch's 16-bit log_softmax is in tools/contracts/torch_cpu.textproto.
    assert {(f.operator, f.severity) for f in found.failures} <= {
        ("aten::_log_softmax", "imprecise")
    }, found
    assert found.judged == found.calls - 1 > 300, found
    assert "SKIP 1 call of aten::bernoulli_.float, not judged: it is random" in found.text
    assert found.first_nan is None and found.first_infinity is None


def test_each_of_20_faults_is_blamed_on_its_own_call_and_no_other(cli):
    model, _ = small_models.training_step(torch.float32)
    tokens = torch.randint(0, 101, (3, 19))
    faults = small_models.FORWARD + small_models.BACKWARD
    with small_models.FaultyDevice(faults), optest.audit() as found:
        model(tokens, tokens.roll(1)).backward()
    planted = [(f[0].name(), f[3], f in small_models.BACKWARD) for f in faults]
    assert len(planted) == 20
    assert sorted((f.operator, f.module, f.backward) for f in found.failures) == sorted(planted)
    causes = {(f.operator, f.module): f.cause for f in found.failures}
    assert "eps=1e-3" in causes["aten::native_layer_norm", "blocks.0.norm1"]
    assert "approximate=tanh" in causes["aten::gelu", "blocks.0.act"]
    assert found.text.startswith("FAIL the first and the worst, wrong: call 2, aten::embedding(")
    assert "small_models.py:" in found.failures[0].line


def test_a_script_is_audited_saved_replayed_timed_and_gated(cli):
    write("broken.py", BROKEN_MODEL + MODEL)
    run = cli("audit", "broken.py", "--save", "calls", "--report", "a.pb", "--", "--steps", 150)
    assert run.code == 1 and "arguments: ['--steps', '150'] __main__" in run.out
    failed = [case for case in report_json("a.pb")["cases"] if case["status"] == "FAILED"]
    assert [(c["op"], c["call"]["module"]) for c in failed] == [
        ("aten::tanh", "1"),
        ("aten::hardswish", "3"),
    ] * 4
    summary = report_json("a.pb")["run"]["audit"]
    assert (summary["judged"], summary["repeats"]) == (str(5 * 4), str(5 * 146))
    assert "SKIP 150 calls of aten::randn, not judged: it is random" in run.out

    saved = Path("calls/calls.textproto").read_text()
    assert saved.count("calls: 150") == 5 and 'strides: "1,33"' in saved
    assert saved.count('tag: "failed"') == saved.count("calls.h5:") == 2
    timed = cli("calls", "--backend", "torch:cpu", "--perf", "--perf-seconds", 0.05, "-q")
    assert timed.totals == (5, 0, 0), timed.out
    assert "the model's time in 5 of its 5 distinct calls, measured" in timed.out
    assert timed.out.count("150 calls  aten::") == 5
    assert cli("gate", "--baseline", "b.textproto", "optest-report.pb", "--update").code == 0
    assert cli("gate", "--baseline", "b.textproto", "optest-report.pb").code == 0

    modelled = cli("calls")
    assert modelled.totals == (4, 0, 1) and "distinct calls, modelled" in modelled.out
    assert cli("export", "calls", "--to", "board").code == 0
    write("kernels.py", "import numpy as np\ndef tanh(x): return 2 / (1 + np.exp(-2.001 * x)) - 1")
    replay = shlex.split(failed[0]["replay"])[1:-1]
    assert cli(*replay, "python:kernels.py").totals == (0, 1, 0)

    write("mended.py", "import sys, torch\nfrom torch import nn" + MODEL)
    assert cli("audit", "mended.py", "--report", "good.pb", "--", "--steps", 150).code == 0
    assert cli("gate", "--baseline", "good.pb", "a.pb").code == 1


def test_the_origins_of_infinity_and_nan_are_named_though_the_kernels_are_right(cli):
    class Naive(nn.Module):
        def forward(self, x):
            e = x.masked_fill(x < 0, -torch.inf).exp()
            return e / e.sum()

    model = nn.Sequential(nn.Identity(), Naive())
    with optest.audit() as found:
        for scale in [1] * 7 + [100]:
            model(torch.tensor([-1.0, 0.5, 1.0]) * scale)
    assert not found.failures
    assert (found.first_infinity.operator, found.first_infinity.module) == ("aten::exp", "1")
    assert (found.first_nan.operator, found.first_nan.module) == ("aten::div.Tensor", "1")


CUSTOM = """
@torch.library.custom_op("mine::swiglu", mutates_args=())
def swiglu(x: torch.Tensor, gain: float = 1.0) -> torch.Tensor:
    gate, up = x.chunk(2, -1)
    return gate.sigmoid() * gate * up

swiglu(torch.randn(8, 64))
swiglu(torch.randn(8, 64), 2.0)
torch.ones(3) + 1
"""


def test_a_custom_operator_is_judged_once_it_has_a_reference(cli):
    run = cli("audit", script(CUSTOM))
    assert run.code == 0 and "2 calls of mine::swiglu, not judged: it is a custom" in run.out
    reference = "def reference(x, gain):\n  a, b = x.chunk(2, -1)\n  return F.silu(a) * b * gain"
    misspelt = ("--reference", "mine::swish=ref.py")
    write("ref.py", "import torch.nn.functional as F\n" + reference)
    run = cli("audit", "script.py", "--reference", "mine::swiglu=ref.py", *misspelt)
    assert "mine::swish has a reference, but was never called" in run.out
    assert run.totals[:2] == (3, 1) and "mine::swiglu(float32[8x64])" in run.out
    assert "0.5" in run.out.partition("cause: ")[2]


def test_out_arguments_lists_complex_numbers_and_running_statistics(cli):
    norm, x = nn.BatchNorm2d(3), torch.randn(4, 3, 5, 5)
    faults = [(aten.mul.out, 0, small_models.changed(small_models.last_zeroed), "")]
    with small_models.FaultyDevice(faults), optest.audit("calls") as found:
        norm(x)
        torch.mul(x, x, out=torch.empty(0))
        torch._foreach_add_([x.clone(), x[0].clone()], [x, x[1]], alpha=0.5)
        torch.polar(x.abs(), x) * 1j
        x[x > 0], x.topk(2), x.sort(), x[:, torch.tensor([0, 2])], torch.cat([x, x], 1)
        x[:1].expand(4, -1, -1, -1).pow(2), torch.arange(7), x.half().add_(x.half())
    assert [f.operator for f in found.failures] == ["aten::mul.Tensor"]
    assert found.judged == found.calls, found
    run = cli("calls", "--backend", "torch:cpu")
    assert run.code == 0 and run.totals[2] == 0, run.out + run.err
    assert "running_mean: " in run.out


def test_experts_are_judged_and_compiled_and_recurrent_layers_run_undisturbed(cli):
    source = """
        x, w = torch.randn(24, 16).bfloat16(), torch.randn(3, 16, 8).bfloat16().requires_grad_()
        ends = torch.tensor([8.0, 0.0, 16.0]).cumsum(0, dtype=torch.int32)
        y = torch._grouped_mm(x.requires_grad_(), w, ends)
        y.backward(torch.randn_like(y))
        torch.nn.LSTM(8, 8)(torch.randn(5, 2, 8))[0].sum().backward()
        torch.compile(lambda x: x.atan() * 2, backend="eager")(x)
    """
    run = cli("audit", script(source))
    assert run.code == 0, run.out + run.err
    passed = [c["op"] for c in report_json("optest-report.pb")["cases"] if c["status"] == "PASSED"]
    assert passed.count("aten::_grouped_mm") == 3 and {"aten::cumsum", "aten::atan"} <= set(passed)


@pytest.mark.parametrize(
    ("ending", "code", "said"),
    [
        ("torch.ones(2) @ torch.ones(3)", 2, "script.py raised RuntimeError"),
        ("raise SystemExit(3)", 2, "script.py exited with code 3"),
        ("raise SystemExit(0)", 0, ""),
        ("import os; os.kill(os.getpid(), 9)", 2, "script.py died of SIGKILL"),
    ],
)
def test_a_script_that_ends_early_leaves_a_report(cli, ending, code, said):
    run = cli("audit", script(f"x = torch.tensor([1.0, 2.0])\nx.exp()\n{ending}"))
    assert run.code == code and said in run.err
    assert report_json("optest-report.pb")["cases"][0]["op"] == "aten::exp"
    if "raised" in said:
        assert 'File "script.py", line 4' in run.err
        # PyTorch's frames may lie in a checkout that has our name.
        assert "optest" not in run.err.replace(sys.prefix, "")


def test_a_crash_is_put_down_to_the_call_that_was_running(cli):
    source = """
        import ctypes
        library = torch.library.Library("aten", "IMPL")
        library.impl("cos", lambda x: ctypes.string_at(0), "CPU")
        torch.tensor([1.0]).sin().cos()
    """
    run = cli("audit", script(source))
    assert run.code == 1 and run.totals == (1, 1, 0)
    assert "aten::cos(float32[1])" in run.out and "the process died of SIGSEGV" in run.out


@pytest.mark.parametrize("source", ["print('no torch')", "import torch\ntorch.rand(3)"])
def test_a_script_with_nothing_to_judge_exits_2(cli, source):
    run = cli("audit", write("script.py", source))
    assert run.code == 2 and "nothing was judged" in run.err


def test_a_block_with_nothing_to_judge_raises_and_an_exception_passes_through(cli):
    with pytest.raises(ValueError, match="nothing was judged"), optest.audit():
        pass
    x = torch.ones(3)
    with pytest.raises(KeyError), optest.audit() as found:
        x.exp()
        raise KeyError
    assert found.judged == 1


def test_a_call_that_cannot_be_recorded_costs_only_its_verdict(cli, monkeypatch):
    x, take = torch.ones(3), Snapshot.of

    def short_of_memory(name, tensor):
        if name == "other":
            raise MemoryError("no room")
        return take(name, tensor)

    monkeypatch.setattr(Snapshot, "of", short_of_memory)
    with optest.audit() as found:
        y = (x + x).neg()
    assert y.tolist() == [-2] * 3 and (found.judged, found.calls) == (1, 2)
    assert "could not be recorded: MemoryError: no room" in found.text


def test_bad_flags_and_files_are_named(cli):
    assert "absent.py: No such file" in cli("audit", "absent.py").err
    assert "write OPERATOR=FILE.py" in cli("audit", script(""), "--reference", "ref.py").err
    mine = write("calls/calls.textproto", 'case { op: "exp" shape: "3" }')
    assert cli("audit", "script.py", "--save", "calls").code == 2
    assert mine.read_text() == 'case { op: "exp" shape: "3" }'


def test_a_case_file_names_only_pure_operators(cli):
    x = 'input { name: "self" shape: "3" }'
    cases = {
        'op: "aten::from_file" attr: \'filename="mark"\' attr: "shared=true"': "pure",
        'op: "aten::save" attr: "item=1" attr: \'filename="mark"\'': "aten::save",
        'op: "aten::_print" attr: \'s="hello"\'': "pure",
        f'op: "aten::as_strided" {x} attr: "size=[99]" attr: "stride=[99]"': "pure",
        f'op: "aten::bernoulli" {x}': "is random",
        f'op: "aten::__class__" {x}': "has no operator",
        f'op: "aten::atan" {x} attr: "other=1"': "has no argument 'other'",
    }
    text = "".join(f"case {{ {fields} }}\n" for fields in cases)
    run = cli(write("a.textproto", text), "--backend", "torch:cpu")
    errors = [line for line in run.err.splitlines() if "a.textproto:" in line]
    assert run.code == 2 and len(errors) == len(cases), run.out + run.err
    assert all(said in line for said, line in zip(cases.values(), errors, strict=True))
    assert not Path("mark").exists()
    assert "unknown operator" in cli(write("b.textproto", f'case {{ op: "mine::f" {x} }}')).err


def sliceable_calls():
    x, q, k = torch.randn(6, 4, 9, 9), torch.randn(2, 4, 16, 8), torch.randn(2, 2, 16, 8)
    weight, vector = torch.randn(5, 4, 3, 3), torch.rand(4) + 0.5
    convolution = [1, 1], [1, 1], [1, 1], False, [0, 0], 1
    return [
        (aten.addcmul.default, x, x[:1], x[0, 0]),
        (aten._softmax_backward_data.default, x, x.softmax(0), 0, torch.float32),
        (aten._scaled_dot_product_flash_attention_for_cpu.default, q, k, k, 0.0, True),
        (
            aten.native_batch_norm.default,
            x,
            vector,
            vector,
            vector * 2,
            vector * 3,
            True,
            0.1,
            1e-5,
        ),
        (aten.max_pool2d_with_indices.default, x.round(), [3, 3]),
        (aten.avg_pool3d.default, torch.randn(4, 4, 9, 9), [2, 2, 2]),
        (aten.native_layer_norm.default, x, [9], None, None, 1e-5),
        (aten.convolution.default, x, weight, None, *convolution),
        (
            aten.convolution_backward.default,
            *(torch.randn(6, 5, 9, 9), x, weight, [5], *convolution, [True] * 3),
        ),
        (aten.embedding_dense_backward.default, x[0, 0], torch.arange(9), 200, -1, False),
    ]


@pytest.mark.parametrize("call", sliceable_calls(), ids=lambda call: call[0].name())
def test_slices_add_up_to_the_whole_call(call, monkeypatch):
    op, *args = call
    arguments = Arguments.of(op, by_name(op, args, {}))
    whole = limits.limits_of_operator(op, arguments, Contract()).outputs
    traced, trace = [], limits.trace
    monkeypatch.setattr(limits, "trace", lambda *a, **k: traced.append(1) or trace(*a, **k))
    monkeypatch.setattr(limits, "SLICE", 300)
    monkeypatch.setattr(limits, "LARGEST_WHOLE", 3000)
    sliced = limits.limits_of_operator(op, arguments, Contract()).outputs
    assert len(traced) > 3 and sliced.keys() == whole.keys() >= results_of(op, op(*args)).keys()
    for name, output in sliced.items():
        torch.testing.assert_close(output.arrays["exact"], whole[name].arrays["exact"])
        assert "unjudged" not in output.arrays or "unjudged" in whole[name].arrays


def test_a_fault_in_the_last_slice_of_a_large_call_is_found(cli):
    x = torch.randn(3, 1 << 20)
    faults = [(aten.hardtanh.default, 0, small_models.changed(small_models.last_zeroed), "")]
    with small_models.FaultyDevice(faults), optest.audit() as found:
        nn.functional.hardtanh(x)
    assert "3 of 3145728 outputs are wrong" in found.failures[0].message


def described(tensor, file=None):
    """As msprobe describes a tensor."""
    if file:
        Path("dump/dump_tensor_data").mkdir(parents=True, exist_ok=True)
        torch.save(tensor.detach(), f"dump/dump_tensor_data/{file}")
    x = tensor.detach().double()
    return {
        "type": "torch.Tensor",
        "dtype": str(tensor.dtype),
        "shape": list(tensor.shape),
        **{"Max": x.max().item(), "Min": x.min().item(), "Mean": x.mean().item()},
        **{"Norm": x.norm().item(), "requires_grad": tensor.requires_grad},
        **({"data_name": file} if file else {}),
    }


def write_dump(with_tensors):
    """Its softmax and the gradient of its linear's weight are wrong."""
    x, weight = torch.randn(9, 20, requires_grad=True), torch.randn(7, 20, requires_grad=True)
    y, dy, targets = nn.functional.linear(x, weight), torch.randn(9, 7), torch.arange(9) % 7
    calls = {
        "Functional.linear.0.forward": ([x, weight], [y]),
        "Tensor.softmax.0.forward": ([y, -1], [(y * 1.01).softmax(-1)]),
        "Functional.cross_entropy.0.forward": (
            [y, targets],
            [nn.functional.cross_entropy(y, targets)],
        ),
        "Torch.save.0.forward": ([y, "mark"], []),
        "Functional.linear.0.backward": ([dy], [dy @ weight, x[1:].T @ dy[1:]]),
    }
    data = {"Module.head.Linear.forward.0": {"input_args": [], "output": []}}
    for key, sides in calls.items():
        inputs, outputs = (
            [
                described(value, with_tensors and f"{key}.{side}.{i}.pt")
                if torch.is_tensor(value)
                else {"type": type(value).__name__, "value": value}
                for i, value in enumerate(values)
            ]
            for side, values in zip(("input", "output"), sides, strict=True)
        )
        forward = {"input_args": inputs, "input_kwargs": {}}
        data[key] = {**({"input": inputs} if "backward" in key else forward), "output": outputs}
    parents = {"Functional.linear.0.forward": "Module.head.Linear.forward.0"}
    write("dump/construct.json", json.dumps(parents))
    return write("dump/dump.json", json.dumps({"dump_data_dir": "/elsewhere", "data": data}))


def test_an_msprobe_dump_with_tensors_gets_verdicts_and_missing_files_are_named(cli):
    run = cli("audit", write_dump(with_tensors=True))
    assert run.totals == (2, 2, 1) and not Path("mark").exists(), run.out + run.err
    failed = [
        c["call"] for c in report_json("optest-report.pb")["cases"] if c["status"] == "FAILED"
    ]
    assert [(call["line"], call["module"]) for call in failed] == [
        ("Tensor.softmax.0.forward", ""),
        ("Functional.linear.0.backward", "head"),
    ]
    for file in Path("dump/dump_tensor_data").glob("*"):
        if "softmax.0.forward.output" in file.name or "backward.input" in file.name:
            file.unlink()
    run = cli("audit", "dump/dump.json")
    assert run.code == 2 and run.totals[:2] == (2, 0)
    assert "lacks Functional.linear.0.backward.input.0.pt, Tensor.softmax.0.forward.out" in run.err


def test_an_msprobe_dump_of_statistics_gives_cases(cli):
    run = cli("audit", write_dump(with_tensors=False), "--save", "calls")
    assert run.code == 0 and "the dump holds no tensors" in run.out, run.out + run.err
    assert cli("calls", "--list", "--tag", "backward").out.count("aten::mm/") == 2
    assert cli("calls", "--backend", "torch:cpu").totals == (6, 0, 0)
    assert "an msprobe dump, which `run-op-test audit" in cli("dump/dump.json").err
    assert "no msprobe dump.json" in cli("audit", write("other.json", "[]")).err


def test_a_saved_failure_still_replays_after_a_worse_one_of_its_signature(cli):
    source = """
    library = torch.library.Library("aten", "IMPL")
    factors = [1.5, 1 + 2e-6]
    tanh = lambda x: (2 * (2 * x.double()).sigmoid() - 1).float() * factors.pop()
    library.impl("tanh", tanh, "CPU")
    for _ in range(2):
        torch.ones(33).tanh()
    """
    assert cli("audit", script(source), "--save", "calls").code == 1
    failed = [
        case for case in report_json("optest-report.pb")["cases"] if case["status"] == "FAILED"
    ]
    assert [case["severity"] for case in failed] == ["IMPRECISE", "WRONG"]
    for case in failed:
        assert cli(*shlex.split(case["replay"])[1:]).totals == (1, 0, 0)
