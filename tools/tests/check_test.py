"""`check` and `sweep`, as their users meet them."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import ROOT, read_report, write

PADDED_MAX = """
def amax(x):
    padding = np.zeros((*x.shape[:-1], -x.shape[-1] % 128), x.dtype)
    return np.concatenate([x, padding], -1).max(-1)
"""


@pytest.fixture
def check(cli):
    def run(source, *flags, dtype="float32", command="check"):
        write("kernels.py", "import numpy as np\n" + textwrap.dedent(source))
        return cli(command, "--backend", "python:kernels.py", "--dtype", dtype, *flags)

    return run


def replay(cli, run):
    (command,) = re.findall(r"replay: run-op-test (.*)", run.out)
    return cli(*shlex.split(command))


def shapes_of(run):
    return {name.split("/")[2] for name in run.out.splitlines()}


def test_a_bug_is_one_paragraph_with_its_cause_and_a_smallest_case(cli, check):
    run = check(PADDED_MAX)
    assert run.code == 1 and run.totals[1] > 10
    assert run.out.count("FAIL") == 1 and len(run.out.splitlines()) < 16
    assert "no multiple of 128" in run.out
    assert "smallest failing case: amax/float32/1x1/" in run.out

    failed = [c for c in read_report("optest-report.pb")["cases"] if c["status"] == ["FAILED"]]
    assert {case["diagnosis"][0]["cause"][0] for case in failed} == {"last_tile"}
    assert replay(cli, run).totals == (0, 1, 0)
    assert cli(*shlex.split(failed[-1]["replay"][0])[1:]).totals == (0, 1, 0)


def test_a_large_failing_case_keeps_its_data_in_hdf5_beside_it(cli, check):
    run = check("def argmax(x): return np.asarray(x.argmax(-1)) % 4096", "--filter", "*/5x8193")
    assert "only when large" in run.out and "/1x4097/" in run.out
    assert sorted(path.suffix for path in Path("failures").iterdir()) == [".h5", ".textproto"]
    Path("failures").rename("moved")
    assert cli("moved", "--backend", "python:kernels.py").totals == (0, 1, 0)


def test_a_failure_that_needs_earlier_calls_is_saved_with_them(cli, check):
    run = check("cache = {}\ndef mean(x): return x.sum(-1) / cache.setdefault(x.size, x.shape[-1])")
    assert "only after other calls" in run.out
    assert replay(cli, run).totals == (1, 1, 0)


def test_without_a_budget_failures_are_still_grouped_and_saved(cli, check):
    run = check(PADDED_MAX, "--budget", "0")
    assert run.code == 1 and "smallest" not in run.out
    assert cli("failures", "--backend", "python:kernels.py").totals[0] == 0


def test_a_folder_that_cannot_be_written_loses_no_result(cli, check):
    write("failures", "a file")
    run = check(PADDED_MAX)
    assert run.code == 1 and "no case was saved" in run.out
    assert replay(cli, run).totals == (0, 1, 0)


@pytest.mark.parametrize(
    ("source", "dtype", "clause"),
    [
        ("def amax(x): return np.fmax.reduce(x, -1)", "float32", "max_ignores_nan"),
        ("def neg(x): return np.where(abs(x) < 2**-14, -x * 0, -x)", "float16", "flush_float16"),
        (
            "def matmul(a, b):\n cut = lambda x: (x.view('u4') >> 13 << 13).view('f4')\n "
            "return cut(a) @ cut(b)",
            "float32",
            "tf32",
        ),
        (
            "def normal(shape, key, counter, dtype):\n return "
            "np.asarray(np.random.default_rng([key, *counter]).normal(size=shape), dtype)",
            "float32",
            "random",
        ),
    ],
)
def test_the_suggested_contract_line_declares_a_device_rule(check, source, dtype, clause):
    (line,) = re.findall(r"a contract can say so: (.*)", check(source, dtype=dtype).out)
    assert clause in line
    run = check(source, "--contract", write("contract.textproto", line), dtype=dtype)
    assert run.code == 0, run.out


def test_a_product_that_is_too_large_by_a_share_like_tf32s_is_wrong(check):
    run = check("def matmul(a, b): return a @ b * np.float32(1.0007)", "--fail-on", "wrong")
    assert run.code == 1 and "constant factor" in run.out and "contract can say" not in run.out


def test_a_kernel_that_ignores_strides_is_wrong_and_gets_no_advice(check):
    run = check("def neg(x): return -x.ravel('K').reshape(x.shape)", "--fail-on", "wrong")
    assert run.code == 1 and "only when strided" in run.out and "contract can say" not in run.out


def test_only_what_the_module_defines_and_names_is_tried(check):
    run = check("def softmax(x): ...\ndef layer_norm(x, bias): ...\ndef helper(): ...", "--list")
    assert {name.split("/")[0] for name in run.out.splitlines()} == {"softmax", "layer_norm"}
    assert not re.search("41x173/axis=0|eps=|in_place", run.out)
    assert "/64x256,none,256/round" in run.out


def test_cases_land_inside_what_the_contract_supports(check):
    write("c.textproto", 'supports { rank: 3 multiple_of: 32 dense_only: true reason: "tiles" }')
    source = """
    def add(a, b):
        assert a.ndim == 3 and a.shape[-1] % 32 == 0 and a.flags.c_contiguous
        return a + b
    """
    run = check(source, "--contract", "c.textproto")
    assert run.code == 0 and run.totals[0] > 40 and run.totals[2] == 0


def test_quick_has_few_shapes_and_only_full_draws_on_the_seed(cli):
    def listed(*flags):
        return cli("check", "--op", "exp", "--dtype", "float32", "--list", *flags)

    assert len(shapes_of(listed())) <= 21
    assert listed().out == listed("--seed", 1).out
    assert listed("--level", "full").out != listed("--level", "full", "--seed", 1).out
    assert {"99", "3x100", "101x3", "234"} <= shapes_of(listed("--tile", 100))
    assert "3x129" in shapes_of(listed("--align", 512)) and "dense+64" in listed("--align", 512).out


def test_emitted_cases_are_the_same_cases(cli):
    names = cli("check", "--dtype", "float16", "--dtype", "int64", "--list", "--emit", "out").out
    assert sorted(cli("out", "--list").out.splitlines()) == sorted(names.splitlines())


def test_every_generated_case_is_valid_and_passes_on_the_model(cli):
    run = cli("check", "--dtype", "bfloat16", "--dtype", "int8", "--max-elements", 10000)
    assert run.code == 0, run.out + run.err
    assert run.out.count("PASS") > 100


def test_weak_cases_are_flagged(cli):
    write("a.textproto", 'case { op: "relu" shape: "64" data: ["uniform(1, 2)", "normal"] }')
    positive, mixed = cli("a.textproto").out.splitlines()[:2]
    assert "a copy of the input would pass" in positive and "weak" not in mixed


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--op", "sofmax"], "softmax"),
        (["--op", "exp"], "defines no exp"),
        (["--op", "softmax", "--level", "deep"], "quick"),
        (["--op", "softmax", "--attr", "axes=0"], "axis"),
        (["--op", "softmax", "--tile", "0"], "--tile"),
        (["--op", "softmax", "--filter", "nothing"], "none of"),
    ],
)
def test_a_bad_call_names_its_cause(check, flags, words):
    run = check("def softmax(x): ...", *flags)
    assert run.code == 2 and words in run.err


def test_a_missing_package_is_named_once_and_the_other_types_still_run(cli):
    write("kernels.py", "import sys\nsys.modules['ml_dtypes'] = None\ndef floor(x): return x // 1")
    run = cli("check", "--backend", "python:kernels.py", "--filter", "*/round")
    assert run.code == 2 and run.err.count("ml_dtypes") == 1 and run.totals[0] > 2


def test_a_module_without_operators_never_passes(check):
    run = check("def my_kernel(x): ...")
    assert run.code == 2 and "defines no operator" in run.err


def test_a_hang_is_not_run_again_and_again(check):
    source = """
    import time
    def neg(x):
        if x.shape == (7,):
            open("calls", "a").write("x")
            time.sleep(60)
        return -x
    """
    run = check(source, "--timeout", 1)
    assert run.totals[1] == 1 and Path("calls").read_text() == "x"
    assert run.totals[0] > 50 and "the kernel hung in earlier cases" in run.out


def test_an_operator_that_always_hangs_is_given_up_and_the_next_is_not(check):
    run = check("import time\ndef abs(x): time.sleep(60)\nneg = np.negative", "--timeout", 1)
    assert run.totals[1] == 5 and "PASS neg/float32" in run.out


def test_sweep_finds_the_one_wrong_pattern(check):
    source = "def neg(x): return np.where(x.view('u2') == 0x4248, x, -x)"
    run = check(source, "--op", "neg", dtype="float16", command="sweep")
    assert run.totals == (63, 1, 0) and "65536 bit patterns were judged" in run.out
    assert re.search(r"FAIL 2 to 3.998 .* 1  3.140625 \(0x4248\)", run.out)


def test_sweep_of_float32_covers_every_pattern_once(cli):
    names = cli("sweep", "--op", "exp", "--dtype", "float32", "--list").out.splitlines()
    assert names == [f"exp/float32/{2**23}/every({i * 2**23})" for i in range(512)]
    run = cli("sweep", "--op", "exp", "--dtype", "float32", "--filter", names[127])
    assert run.code == 0 and "PASS 1 to 2 " in run.out


@pytest.mark.parametrize(
    ("op", "dtype", "words"),
    [("add", "float16", "unary"), ("neg", "int64", "32 bits"), ("exp", "int8", "int8")],
)
def test_sweep_refuses_what_it_cannot_cover(cli, op, dtype, words):
    run = cli("sweep", "--op", op, "--dtype", dtype)
    assert run.code == 2 and words in run.err


def test_a_seeded_part_of_the_detection_benchmark():
    flags = ["--every", "9", "--fault-seeds", "1", "--correct-seeds", "1", "--no-peers"]
    done = subprocess.run(
        [sys.executable, "-m", "detection", *flags, "--verbose"],
        env={**os.environ, "PYTHONPATH": str(ROOT / "tools/benchmarks")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("source", "dtype", "causes"),
    [
        (
            """
            def argmax(x):
                last = x.shape[-1] - 1 - x[..., ::-1].argmax(-1)
                return np.asarray(last if x.strides[-1] < 0 else x.argmax(-1))
            """,
            "float32",
            ["x is reversed"],
        ),
        (
            """
            def matmul(a, b, bias=None, transpose_b=False):
                b = b.swapaxes(-1, -2) if transpose_b else b
                y = a.astype(float) @ b.astype(float)
                if bias is not None:
                    y += bias * (2 if transpose_b and a.shape[-1] > 1024 else 1)
                return y.astype(a.dtype)
            """,
            "float32",
            ["only with", "1025"],
        ),
        (
            """
            def cumsum(x, out):
                out[...] = 0 if x.shape[-1] > 1024 else out
                out[...] = np.cumsum(x, -1, float)
            cumsum.in_place = True
            """,
            "float32",
            ["only in place"],
        ),
        (
            "def mul(a, b): return np.asarray(a * (0 * b if b.ndim == 0 and abs(b) < 6e-5 else b))",
            "float16",
            ["broadcast", "subnormal"],
        ),
    ],
)
def test_a_bug_that_needs_several_things_at_once_is_found(check, source, dtype, causes):
    run = check(source, dtype=dtype)
    assert run.code == 1 and all(cause in run.out for cause in causes), run.out


def test_names_that_were_probably_meant_for_ours_are_pointed_out(check):
    source = "def abs(x): return np.abs(x)\ndef layernorm(x): ...\ndef softmax(x, dim=-1): ..."
    run = check(source, "--list")
    assert "layernorm is not tested; the operator is spelt layer_norm" in run.err
    assert "softmax has no attribute dim; the kernel does not name axis" in run.err
    assert len(run.err.splitlines()) == 2
    run = check(source, "--attr", "keepdims=true")
    assert run.code == 2 and "none of the operators" in run.err


def test_a_tail_in_the_rows_of_a_matmul_is_shrunk(check):
    source = """
    def matmul(a, b):
        y = (a.astype('f8') @ b).astype('f4')
        if a.shape[-2] % 16:
            y[..., -1, :] = 0
        return y
    """
    run = check(source, "--exclude-tag", "crossed", "--max-elements", 100_000, "--budget", 60)
    assert "partial last tile" in run.out, run.out
    assert "smallest failing case: matmul/float32/1x1/" in run.out


@pytest.mark.parametrize("flag", ["--timeout", "--budget"])
def test_nan_is_no_number_of_seconds(check, flag):
    run = check("def neg(x): return -x", flag, "nan")
    assert run.code == 2 and flag in run.err and "not a number" in run.err
