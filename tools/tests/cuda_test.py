"""What only a real GPU can show. devices_test.py has the rest, on a stand-in."""

import os
import subprocess
import sys
import textwrap

import pytest
import torch
from conftest import ROOT, report_json, write

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

EXAMPLES = ROOT / "tools/examples/reference"
PLUGIN = f"plugin:{ROOT}/build/plugins/libcuda_example.so"
PROBLEM = """
import torch, triton, triton.language as tl
def reference(x): return -x
def inputs(dtype, n=8): return (torch.randn(n).to(dtype),)

@triton.jit
def neg(x, y, count, offset):
    at = tl.program_id(0)
    tl.store(y + at + offset, -tl.load(x + at, at < count))

def launch(x, extra=0, offset=0):
    y = torch.empty_like(x)
    neg[(len(x) + extra,)](x, y, len(x), offset)
    return y
"""


def check(cli, file, *flags, kernel="kernel"):
    return cli("check", "--reference", file, "--kernel", f"{file}:{kernel}", *flags)


def in_python(source):
    script = write("script.py", "import optest\n" + PROBLEM + textwrap.dedent(source))
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tools/python")}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_failed_assertion_on_the_device_is_a_crash_and_no_refusal(python):
    source = """
        OPTEST_DEVICE = "cuda"
        def add(a, b):
            return a + b if a.shape == b.shape else a[b.flatten().long() + 99]
    """
    illegal = 'op: "add" shape: ["3, 4"] expect_error: "shape"'
    run = python(source, illegal, 'op: "add" shape: "3"')
    assert run.totals == (1, 1, 0), run.out
    assert "the device faulted: CUDA error: device-side assert" in run.out


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("launch(x, offset=2**40)", "the device faulted: CUDA error: an illegal memory access"),
        ("launch(x, extra=1)", "wrote up to 1 element past the end"),
        ("aside(x)", "another thread or stream was still writing"),
    ],
    ids=["illegal_address", "overrun", "other_stream"],
)
def test_a_triton_kernels_fault_fails_that_case_alone(cli, fault, said):
    source = f"""
        def aside(x):
            launch(x).clone()  # Loading a kernel waits for every stream.
            with torch.cuda.stream(torch.cuda.Stream()):
                y = torch.zeros_like(x)
                torch.cuda._sleep(10**9)
                neg[(len(x),)](x, y, len(x), 0)
            return y
        def kernel(x): return {fault} if len(x) == 3 else launch(x)
    """
    write("p.py", PROBLEM + textwrap.dedent(source))
    cases = [f"--case=p/float32/n={n}" for n in (3, 4)]
    run = check(cli, "p.py", "--device=cuda", "--budget=0", *cases)
    assert run.totals == (1, 1, 0) and said in run.out, run.out


@pytest.mark.parametrize(("kernel", "code"), [("kernel", 0), ("broken", 1)])
def test_the_triton_example(cli, kernel, code):
    flags = ["--device=cuda", "--dtype=bfloat16", "--size=width=1,255,4096"]
    run = check(cli, EXAMPLES / "add_rms_norm.py", *flags, kernel=kernel)
    assert run.code == code, run.out + run.err


def test_in_the_callers_process(cli):
    source = """
        held = torch.ones(3, device="cuda")
        optest.check(torch.neg, reference, (held,), dtypes=[torch.float32], backward=True)
        try:
            kernel = lambda x: launch(x, offset=2**40 * (len(x) == 3))
            cases = [f"float32/n={n}" for n in (2, 3, 4)]
            optest.check(kernel, reference, inputs, device="cuda", case=cases)
        except AssertionError as error:
            print(error)
    """
    printed = in_python(source)
    assert "1 passed, 1 failed, 1 skipped" in printed and "faulted earlier" in printed, printed


@pytest.mark.parametrize("backend", ["torch:cuda:0", PLUGIN], ids=["torch", "plugin"])
def test_events_time_a_kernel_and_the_report_names_the_device(cli, backend):
    cases = write(
        "a.textproto", 'case { op: "add" shape: "1025" input { offset: 3 } in_place: true }'
    )
    run = cli(cases, "--backend", backend, "--perf", "--cold-caches")
    assert run.code == 0 and "on the device with cold caches" in run.out, run.out + run.err
    device = report_json("optest-report.pb")["run"]["device"]
    assert device["name"] == torch.cuda.get_device_name(0)
    assert any(library.startswith("CUDA ") for library in device["libraries"])


def test_the_report_shows_that_a_kernel_turned_tf32_on(python):
    source = """
        import torch
        OPTEST_DEVICE = "cuda"
        def matmul(a, b):
            torch.backends.cuda.matmul.allow_tf32 = True
            return a @ b
    """
    run = python(source, 'op: "matmul" shape: "128x128"')
    assert run.totals == (0, 1, 0) and "tf32" in run.out.lower(), run.out
    settings = report_json("optest-report.pb")["run"]["device"]["settings"]
    assert "cuda.matmul.allow_tf32=True" in settings


def test_a_device_that_is_not_there(cli):
    cases = write("a.textproto", 'case { op: "add" shape: "3" }')
    for backend, said in [("torch:cuda", "can't use the device cuda:99"), (PLUGIN, "finds only")]:
        run = cli(cases, "--backend", backend, "--device", 99)
        assert run.code == 2 and said in run.err, run.err


def test_the_cuda_example_passes_check(cli):
    operators = ["--op=add", "--op=sum", "--op=softmax"]
    run = cli("check", "--backend", PLUGIN, "--dtype=float32", *operators, "--min-cases=50")
    assert run.code == 0, run.out + run.err


def test_a_model_is_audited_and_its_calls_replayed(cli):
    source = """
        import torch
        from torch import nn
        model = nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.LayerNorm(128), nn.Softmax(-1))
        model.to("cuda", torch.float16)(torch.randn(32, 64).half().cuda())
    """
    run = cli("audit", write("model.py", textwrap.dedent(source)), "--save", "calls")
    assert run.code == 0 and run.totals[0] >= 4, run.out + run.err
    run = cli("calls", "--backend", "torch:cuda")
    assert run.code == 0 and run.totals[0] >= 4, run.out + run.err
