"""--perf and --against. Where a figure matters, the kernel's own module supplies the clock."""

import itertools
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM, ROOT, report_json, write

PEAKS = ("--peak-gbps", 0.008, "--peak-gflops", 0.01)
CLOCK = """
import time
import numpy as np
now = 0.0
time.perf_counter = lambda: now
def spend(seconds):
    global now
    now += seconds
"""


def module(name, source):
    return f"python:{write(name, CLOCK + textwrap.dedent(source))}"


def build(name, seconds):
    return module(name, f"def abs(x):\n spend({seconds})\n return np.abs(x)")


@pytest.fixture
def timed(cli):
    def run(backend, *flags, case='op: "abs" shape: "1000"'):
        write("a.textproto", f"case {{ {case} }}")
        done = cli("a.textproto", "--backend", backend, "--perf", "--report", "r.pb", *flags)
        return done, report_json("r.pb")["cases"][0]

    return run


def test_a_report_has_the_samples_and_what_follows_from_them(timed):
    # The first calls are slow, as after compiling a kernel, and must not be among the samples.
    source = """
        calls = 0
        def abs(x):
            global calls
            calls += 1
            spend(1 if calls < 5 else 0.002)
            return np.abs(x)
    """
    run, case = timed(module("k.py", source), *PEAKS)
    timing = case["timing"]
    assert run.code == 0 and "2 ms measured, spread 0%, 4 MB/s, 500 kop/s, IO 50%" in run.out
    assert timing["samples"] == pytest.approx([0.002] * timing["sample_count"])
    assert timing["compute_efficiency"] == pytest.approx(0.05)
    assert (timing["clock"], timing["bottleneck"]) == ("host", "io")
    assert "modelled" not in case


def test_sampling_stops_when_the_noise_settles_or_at_the_cap(timed):
    steady = timed(build("k.py", 0.002), *PEAKS, "--perf-seconds", 600)[1]["timing"]
    assert (steady["settled"], steady["sample_count"]) == (True, 30)
    capped = timed(build("k.py", 0.002), *PEAKS, "--perf-seconds", 1e-9)[1]["timing"]
    assert (capped["settled"], capped["sample_count"]) == (False, 10)


def test_the_hosts_peaks_are_measured_for_the_host_alone(timed):
    timed(f"plugin:{ROOT}/build/plugins/libtutorial.so", case='op: "relu" shape: "1000"')
    peaks = report_json("r.pb")["run"]["peaks"]
    assert peaks["bytes_per_second"] > 0 and peaks["operations_per_second"] > 0
    assert peaks["source"] == "measured on the host"

    case = 'op: "neg" shape: "1000" data: "uniform(1, 2)" in_place: true'
    run, case = timed(f"plugin:{ROOT}/build/plugins/libclocked.so", case=case)
    assert run.code == 0 and "2 ms measured on the device" in run.out
    assert (case["timing"]["io_efficiency"], case["timing"]["bottleneck"]) == (0, "")


@pytest.mark.parametrize("device", ["", "OPTEST_DEVICE = 'cpu'"])
def test_each_repeat_in_place_starts_from_the_inputs(timed, device):
    source = f"""
        {device}
        def neg(x, out):
            assert (x > 0).all()
            out[...] = -x
        neg.in_place = True
    """
    case = 'op: "neg" shape: "9" data: "uniform(1, 2)" in_place: true'
    run, case = timed(module("k.py", source), *PEAKS, case=case)
    assert run.code == 0 and case["timing"]["sample_count"] >= 10


@pytest.mark.parametrize(
    ("good_calls", "then", "said"),
    [
        (0, "return x", "are wrong"),
        (8, "return x", "after it had been timed"),
        (8, "os.abort()", "while it was being timed"),
    ],
)
def test_a_wrong_result_earns_no_timing(timed, good_calls, then, said):
    source = f"""
        import itertools, os
        calls = itertools.count()
        def abs(x):
            if next(calls) >= {good_calls}: {then}
            return np.abs(x)
    """
    run, case = timed(module("k.py", source), *PEAKS)
    assert run.code == 1 and said in run.out and "timing" not in case


def test_a_kernel_is_not_blamed_if_its_case_cannot_be_run_again(timed):
    np.save("x.npy", np.ones(1000, "f4"))
    source = """
        import itertools, os
        calls = itertools.count()
        def abs(x):
            if next(calls) == 8: os.remove("x.npy")
            return np.abs(x)
    """
    run, case = timed(module("k.py", source), *PEAKS, case='op: "abs" input { file: "x.npy" }')
    assert (run.code, case["status"]) == (2, "INVALID") and "timing" not in case
    assert "x.npy" in case["message"] and "could not be judged again" in case["message"]


@pytest.mark.parametrize(
    ("seconds", "code", "said"),
    [
        (0.0012, 1, "1 ms -> 1.2 ms, +20.0%"),
        (0.00105, 0, "0 regressions, 0 inconclusive, 0 improvements"),
        (0.0005, 0, "1 improvement"),
    ],
)
def test_against_gates_one_build_on_another(cli, timed, seconds, code, said):
    run, case = timed(build("new.py", seconds), "--against", build("old.py", 0.001), *PEAKS)
    assert (run.code, run.totals) == (code, (1, 0, 0)) and said in run.out
    assert len(case["timing"]["samples"]) == len(case["against"]["samples"])
    assert cli("gate", "r.pb").code == cli("gate", "--baseline", "r.pb", "r.pb").code == code
    limits = write("limits.textproto", 'limit { op: "abs" time_percent: 30 }')
    assert cli("gate", "r.pb", "--limits", limits).code == 0


def test_the_builds_take_turns_and_the_other_is_held_still(timed):
    source = """
        import os
        from pathlib import Path
        Path("{me}.pid").write_text(str(os.getpid()))
        log = open("log", "a", buffering=1)
        def abs(x):
            other = Path("/proc", Path("{other}.pid").read_text(), "status").read_text()
            log.write("{me}" + other.split("State:")[1].split()[0] + " \\n")
            return np.abs(x)
    """
    a = module("a.py", source.format(me="a", other="b"))
    timed(a, "--against", module("b.py", source.format(me="b", other="a")), *PEAKS)
    calls = Path("log").read_text().split()
    assert "".join(call[0] for call in calls).count("ab") >= 10
    held = [i for i, call in enumerate(calls) if call[1] == "T"]
    assert len(held) >= 20 and held == list(range(held[0], held[-1] + 1))


@pytest.mark.parametrize(("unlucky", "code"), [(1, 0), (2, 0), (3, 1)])
def test_a_slowdown_must_hold_in_three_processes(timed, unlucky, code):
    source = f"""
        with open("starts", "a") as starts:
            starts.write("x")
            unlucky = starts.tell() <= {unlucky}
        def abs(x):
            spend(0.0013 if unlucky else 0.001)
            return np.abs(x)
    """
    run, _ = timed(module("new.py", source), "--against", build("old.py", 0.001), *PEAKS)
    assert run.code == code and ("by process +30%" in run.out) == (unlucky > 1)


def test_a_wrong_other_build_is_not_timed(timed):
    run, case = timed(
        build("new.py", 1), "--against", module("old.py", "abs = np.negative"), *PEAKS
    )
    assert run.code == 2 and "no time was compared" in run.err
    assert "are wrong" in case["against"]["problem"] and case["timing"]["median_seconds"] == 1


def test_separate_runs_are_gated_on_their_times(cli, timed):
    def run(*flags):
        plugin = f"plugin:{ROOT}/build/plugins/libclocked.so"
        cli("a.textproto", "--backend", plugin, "--report", "r.pb", *flags)
        return cli("gate", "--baseline", "base.textproto", "r.pb")

    write("a.textproto", 'case { op: "neg" shape: "9" data: "uniform(1, 2)" }')
    run("--perf")
    cli("gate", "--baseline", "base.textproto", "r.pb", "--update")
    assert "0 regressions, 0 inconclusive" in run("--perf").out
    base = Path("base.textproto")
    base.write_text(base.read_text().replace("median_seconds: 0.002", "median_seconds: 0.001"))
    slower = run("--perf")
    assert slower.code == 1 and "1 ms -> 2 ms, +100.0%" in slower.out
    assert "not timed; run with --perf" in run().out


def test_the_model_is_never_timed(cli, timed):
    run, case = timed("npu")
    assert run.code == 0 and "modelled" in case and "timing" not in case
    python = build("k.py", 1)
    for flags, said in [
        (["--against", python], "npu:910b has no time to measure"),
        (["--backend", python, "--against", "npu"], "npu:910b has no time to measure"),
        (["--perf", "--peak-gbps", 1], "takes its peaks from its chip"),
        (["--backend", "files:.", "--perf"], "has no time to measure"),
        (["--backend", python, "--perf-seconds", 1], "serve --perf"),
        (["--backend", python, "--perf", "--peak-gbps", "nan"], "not a positive number"),
    ]:
        run = cli("a.textproto", *flags)
        assert run.code == 2 and said in run.err


def test_timed_shards_on_the_same_cores_take_turns(cli):
    source = """
        import os
        log = open("log", "a", buffering=1)
        def abs(x):
            log.write(f"{x.size}\\n")
            return np.abs(x)
    """
    write("a.textproto", 'case { op: "abs" shape: ["1", "2", "3", "4", "5", "6"] }')
    command = [PROGRAM, "a.textproto", "--backend", module("k.py", source), "--perf", *PEAKS]
    shards = [subprocess.Popen([*map(str, command), "--shard", f"{i}/2"]) for i in (0, 1)]
    assert [shard.wait() for shard in shards] == [0, 0]
    sizes = Path("log").read_text().split()
    assert sum(a != b for a, b in itertools.pairwise(sizes)) == 5
