"""Accelerators, on a stand-in for torch_npu: faults, the choice of device, fallbacks and timing."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import ROOT, report_json, write

ON_NPU = "import torch, torch_npu\nOPTEST_DEVICE = 'npu'\n"
PROBLEM = """
import torch, torch_npu
def reference(x): return -x
def inputs(dtype, n=8): return (torch.randn(n).to(dtype),)
"""


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    folders = [ROOT / "tools/tests/data/stand_in_device", ROOT / "tools/python"]
    monkeypatch.setenv("PYTHONPATH", ":".join(map(str, folders)))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def on_npu(python):
    return lambda source, *cases, flags=(): python(
        ON_NPU + textwrap.dedent(source), *cases, flags=flags
    )


@pytest.fixture
def against_reference(cli):
    """Runs the problem's cases of these sizes."""

    def run(source, sizes, *flags):
        write("p.py", PROBLEM + textwrap.dedent(source))
        cases = [f"--case=p/float32/n={n}" for n in sizes]
        files = ["--reference=p.py", "--kernel=p.py", "--report=r.pb"]
        return cli("check", *files, *cases, "--budget=0", *flags)

    return run


def in_python(source):
    """Runs it in a process of its own, since importing the stand-in changes PyTorch for good."""
    script = write("script.py", "import optest\n" + PROBLEM + textwrap.dedent(source))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def endings(path="optest-report.pb"):
    return [
        case["failure"] if case["status"] == "FAILED" else case["status"]
        for case in report_json(path)["cases"]
    ]


@pytest.mark.parametrize("how", ["raises", "drops"])
def test_a_fault_is_a_crash_and_no_refusal(on_npu, how):
    source = f"""
        def add(a, b):
            if a.shape != b.shape:
                if len(b) == 4: torch.npu.fault("{how}")
                else: raise ValueError("the shapes differ")
                return a
            return a + b
    """
    illegal = 'op: "add" shape: ["3, 4", "3, 5"] expect_error: "shape"'
    run = on_npu(source, illegal, 'op: "add" shape: "3"')
    assert endings() == ["CRASHED", "PASSED", "PASSED"], run.out
    assert "the device faulted" in run.out and "an illegal memory access" in run.out


def test_a_fault_that_the_kernel_hides_is_found(python):
    """This one has no OPTEST_DEVICE, and uses the device by itself."""
    source = """
        import torch, torch_npu
        def neg(x):
            if len(x) < 3: torch.npu.fault("drops")
            if len(x) == 1: raise NotImplementedError
            return -x
    """
    run = python(source, 'op: "neg" shape: ["1", "2", "3"]')
    assert endings() == ["CRASHED", "CRASHED", "PASSED"], run.out


FAULTS_AT_3 = """
def kernel(x):
    if len(x) == 3: torch.npu.fault("raises")
    return -x
"""


def test_a_problems_kernel_gets_a_new_worker_after_a_fault(against_reference):
    run = against_reference(FAULTS_AT_3, [3, 4], "--device", "npu")
    assert endings("r.pb") == ["CRASHED", "PASSED"], run.out + run.err


def test_in_the_callers_process_a_fault_skips_the_rest(cli):
    printed = in_python(
        FAULTS_AT_3
        + """
try:
    cases = [f"float32/n={n}" for n in (2, 3, 4)]
    optest.check(kernel, reference, inputs, device="npu", case=cases)
except AssertionError as error:
    print(error)
"""
    )
    assert "1 passed, 1 failed, 1 skipped" in printed and "faulted earlier" in printed, printed


def test_the_chosen_device_is_the_current_one(on_npu, against_reference):
    source = "def neg(x):\n assert torch.npu.current_device() == 1\n return -x"
    assert on_npu(source, 'op: "neg" shape: "3"', flags=["--device", 1]).code == 0
    run = on_npu(source, 'op: "neg" shape: "3"', flags=["--device", 2])
    assert run.code == 2 and "can't use the device npu:2: invalid device" in run.err

    source = "on_import = torch.npu.current_device()\ndef kernel(x): return -x * on_import"
    assert against_reference(source, [3], "--device", "npu:1").code == 0


def test_the_callers_process_keeps_its_device_and_hears_of_a_fallback(cli):
    source = """
        import warnings
        def kernel(x):
            torch.npu.fall_back("aten::neg.out", through_python=True)
            return -x * torch.npu.current_device()
        with warnings.catch_warnings(record=True):  # as pytest does
            print(optest.check(kernel, reference, inputs, device="npu:1", case="float32/n=3"))
        assert torch.npu.current_device() == 0
    """
    assert "the device lacks aten::neg.out" in in_python(source)


def test_an_operator_that_the_device_leaves_to_the_cpu_is_skipped(cli, monkeypatch):
    monkeypatch.setenv("STAND_IN_LACKS_ERF", "1")
    write("a.textproto", 'case { op: ["erf", "abs"] shape: ["3", "4"] }')
    run = cli("a.textproto", "--backend", "torch:npu")
    assert endings() == ["SKIPPED", "SKIPPED", "PASSED", "PASSED"], run.out + run.err
    assert run.out.count("the device lacks aten::erf.out, which PyTorch runs on the CPU") == 2


def test_every_case_of_a_kernel_that_falls_back_is_labelled(cli, on_npu):
    """Two operators share the one warning, and the module has silenced warnings."""
    source = """
        import warnings
        warnings.simplefilter("ignore")
        def neg(x):
            torch.npu.fall_back("aten::neg.out", through_python=True)
            return -x
        def sub(a, b): return a + neg(b)
        def abs(x): return x.abs()
    """
    on_npu(source, 'op: ["neg", "sub", "abs"] shape: ["3", "4"]')
    labels = [len(case["notes"]) for case in report_json("optest-report.pb")["cases"]]
    assert labels == [1, 1, 1, 1, 0, 0]
    run = cli(
        "check", "--backend=python:kernels.py", "--op=neg", "--dtype=float32", "--filter=*/round"
    )
    assert run.code == 0 and "of neg: the device lacks aten::neg.out" in run.out, run.out


TIMED = """
def kernel(x):
    torch.npu.matmul.allow_hf32 = True
    torch.npu.spend(float(__import__("os").environ.get("MILLISECONDS", 2)))
    return -x
neg = kernel
"""


def test_events_time_a_problems_kernel_and_the_report_names_the_device(cli, against_reference):
    run = against_reference(TIMED, [3], "--device", "npu", "--perf", "--cold-caches")
    report = report_json("r.pb")
    timing, device = report["cases"][0]["timing"], report["run"]["device"]
    assert (timing["clock"], timing["cold_caches"]) == ("device", True), run.out
    assert timing["median_seconds"] == pytest.approx(0.004)
    assert (device["name"], device["settings"]) == ("Stand-in 1", ["npu.matmul.allow_hf32=True"])
    assert "torch_npu 0.1" in device["libraries"] and device["libraries"][0].startswith("torch 2.")
    assert "Stand-in 1" in cli("report", "r.pb").out


def test_the_gate_compares_times_only_of_like_devices_and_caches(cli, on_npu, monkeypatch):
    def gate(*flags, update=()):
        on_npu(TIMED, 'op: "neg" shape: "3"', flags=["--perf", *flags])
        return cli("gate", "--baseline", "base.textproto", "optest-report.pb", *update)

    gate(update=["--update"])
    base = Path("base.textproto")
    base.write_text(base.read_text().replace("allow_hf32=True", "allow_hf32=False"))
    monkeypatch.setenv("MILLISECONDS", "4")
    run = gate()
    assert run.code == 1 and "2 ms -> 4 ms" in run.out
    assert "npu.matmul.allow_hf32=False -> npu.matmul.allow_hf32=True" in run.out
    run = gate("--cold-caches")
    assert run.code == 0 and "warm caches before, and cold ones now" in run.out
    monkeypatch.setenv("STAND_IN_NAME", "Stand-in 2")
    run = gate()
    assert run.code == 0 and "2 ms on Stand-in 1 -> 4 ms on Stand-in 2" in run.out


def test_cold_caches_on_the_host(python):
    flags = ["--cold-caches", "--perf-seconds", 0.01, "--peak-gbps", 1, "--peak-gflops", 1]
    run = python("neg = np.negative", 'op: "neg" shape: "3"', flags=["--perf", *flags])
    assert run.code == 0 and "measured with cold caches" in run.out
    run = python("neg = np.negative", 'op: "neg" shape: "3"', flags=flags[:1])
    assert run.code == 2 and "--cold-caches" in run.err


def test_shards_on_two_devices_of_one_kind_merge(cli, monkeypatch):
    write("a.textproto", 'case { op: "abs" shape: ["3", "4"] }')
    for i in (0, 1):
        monkeypatch.setenv("STAND_IN_NAME", f"Stand-in {i}")
        cli("a.textproto", f"--backend=torch:npu:{i}", f"--shard={i}/2", f"--report=s{i}.pb")
    assert cli("merge", "s0.pb", "s1.pb", "--report", "r.pb").totals == (2, 0, 0)
    run = report_json("r.pb")["run"]
    assert (run["backend"], run["device"]["name"]) == ("torch:npu", "Stand-in 0; Stand-in 1")

    other = ["a.textproto", "--shard=1/2", "--report=s1.pb"]
    assert "torch:npu:0 in the other" in cli(*other, "--backend=torch:npu:0", "--resume").err
    cli(*other, "--backend=torch:cpu:1")
    assert "the backend is" in cli("merge", "s0.pb", "s1.pb", "--report", "r.pb").err


@pytest.mark.parametrize(
    ("visible", "flags", "device"), [(2, [], 1), (1, [], 0), (2, ["--device", 0], 0)]
)
def test_an_automatic_shard_takes_its_local_ranks_device(
    on_npu, monkeypatch, visible, flags, device
):
    launcher = {"SLURM_PROCID": 0, "SLURM_NTASKS": 1, "SLURM_LOCALID": 1, "STAND_IN_COUNT": visible}
    for name, value in launcher.items():
        monkeypatch.setenv(name, str(value))
    source = f"def neg(x):\n assert torch.npu.current_device() == {device}\n return -x"
    run = on_npu(source, 'op: "neg" shape: "3"', flags=["--shard", "auto", *flags])
    assert run.code == 0, run.out + run.err
