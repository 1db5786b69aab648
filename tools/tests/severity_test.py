"""Severities, and that the worst finding comes first with a true cause.

Most kernels here imitate, in NumPy, a fault that a real library has.
"""

import csv
import re
import resource
import shlex
import subprocess
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import PROGRAM, report_json, write

BACKEND = ["--backend", "python:kernels.py"]
LOOSE_EXP = """
def exp(x):
    y = np.exp(x.astype('f8'))
    return np.asarray(np.where(abs(x) < 80, y * (1 + 2e-5 * np.sin(y)), y), 'f4')
"""
FMAX = "def amax(x): return np.fmax.reduce(x, -1)"
CLAMPED_FMAX = "def amax(x): return np.fmax.reduce(x, -1, initial=np.finfo(x.dtype).min)"


@pytest.fixture
def check(cli):
    def run(source, *flags, dtype="float32"):
        write("kernels.py", "import numpy as np\n" + textwrap.dedent(source))
        budget = [] if "--budget" in flags else ["--budget", 60]
        return cli("check", *BACKEND, "--dtype", dtype, *budget, *flags)

    return run


def paragraphs(run):
    return re.findall(r"^FAIL .*(?:\n  .*)*", run.out, re.M)


def severities(run):
    return [re.match(r"FAIL .* cases?, (\w+)", text)[1] for text in paragraphs(run)]


def failures(path="optest-report.pb"):
    return [case for case in report_json(path)["cases"] if case["status"] == "FAILED"]


def causes_of(case):
    return [finding["cause"] for finding in case.get("diagnosis", [])]


def replay(cli, paragraph):
    return cli(*shlex.split(re.search(r"replay: run-op-test (.*)", paragraph)[1]))


def test_a_gross_fault_is_not_hidden_behind_a_convention(check):
    run = check(CLAMPED_FMAX)
    wrong, convention = paragraphs(run)
    assert severities(run) == ["wrong", "convention"]
    assert "got -3.40282347e+38" in wrong and "expected -inf" in wrong
    assert "NaN" not in wrong.partition("for example")[0]
    assert "NaN" in convention and "a contract can say" not in run.out
    for case in failures():
        assert ("nan" in causes_of(case)) == (case["severity"] == "CONVENTION"), case["name"]


def test_an_overflow_is_not_hidden_behind_a_loose_formula(check):
    source = """
    import math
    def gelu(x):
        erf = np.vectorize(math.erf, otypes='e')(x.astype('f8') / 2**0.5)
        return np.asarray(x * (1 + erf) / 2, x.dtype)
    """
    run = check(source, dtype="float16")
    assert severities(run)[0] == "wrong" and "imprecise" in severities(run)
    assert re.search(r"worst .* got inf .*; for x = [3-6]\d{4}\n", paragraphs(run)[0])
    assert "only the absolute error is small" in paragraphs(run)[1]


def test_shrinking_keeps_the_severity_and_the_cause(cli, check):
    run = check("def cumsum(x): return np.add.accumulate(x, -1, x.dtype)", dtype="bfloat16")
    assert severities(run)[0] == "wrong" and "imprecise" in severities(run)
    for text, severity in zip(paragraphs(run), severities(run), strict=True):
        assert replay(cli, text).code == 1
        assert failures()[0]["severity"] == severity.upper()
    saturated = [text for text in paragraphs(run) if "saturate" in text]
    assert "saturate" in replay(cli, saturated[0]).out


def test_advice_is_scoped_and_counts_what_it_mends(check):
    run = check(FMAX)
    (line,) = re.findall(r"a contract can say so: (.*)", run.out)
    assert 'op: "amax" dtype: "float32" max_ignores_nan' in line
    assert f"that mends {run.totals[1]} of {run.totals[1]} cases in float32" in run.out
    contract = ["--contract", write("c.textproto", line)]
    assert check(FMAX, *contract).code == 0
    assert check(FMAX, *contract, dtype="float16").code == 1


def test_a_scaled_layer_norm_is_wrong_and_gets_no_advice(check):
    source = """
    def layer_norm(x):
        x = x.astype('f8')
        y = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return (1.002 * y).astype('f4')
    """
    run = check(source, "--fail-on", "wrong")
    assert run.code == 1 and "a contract can say" not in run.out
    assert "factor of 1.002" in paragraphs(run)[0]


def test_run_gives_advice_once_and_none_to_a_wrong_kernel(python):
    holes = 'op: "amax" shape: ["9x33", "5x70"] data: "normal put(nan, 3)"'
    run = python(FMAX, holes)
    assert run.out.count("a contract can say") == 1 and "that mends 2 of 2 cases" in run.out
    run = python(CLAMPED_FMAX, holes, 'op: "amax" shape: "2" data: "values(-inf)"')
    assert run.totals == (0, 3, 0) and "a contract can say" not in run.out
    assert not any(finding["remedy"] for case in failures() for finding in case["diagnosis"])


@pytest.mark.parametrize(
    ("source", "dtype", "said", "unsaid"),
    [
        (
            """
            def rms_norm(x, eps=1e-5):
                x = x.astype('f8')
                return (x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-7)).astype('f4')
            """,
            "float32",
            "the attribute eps is",
            "bits of precision",
        ),
        (
            """
            def rms_norm(x, eps=1e-6):
                x = x.astype('f8')
                return (x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6)).astype('f4')
            """,
            "float32",
            "the attribute eps is",
            "bits of precision",
        ),
        (
            "def matmul(a, b): return (a[..., :-1].astype('f8') @ b[..., :-1, :]).astype('f4')",
            "float32",
            "the last term is lost",
            "bits of precision",
        ),
        ("def lt(a, b): return np.asarray(a - b < 0)", "int32", "only", "passed through"),
        (
            "def add(a, b): return np.asarray(np.clip(a.astype('i4') + b, -128, 127), 'i1')",
            "int8",
            "saturate",
            "passed through",
        ),
        (
            """
            def softmax(x, out):
                e = np.exp(x - x.max(-1, keepdims=True).astype('f8'))
                y = e / e.sum(-1, keepdims=True)
                for row in list(np.ndindex(x.shape[:-1]))[:48]:
                    out[row] = y[row]
            """,
            "float32",
            "from row 48 on",
            "last tile",
        ),
    ],
)
def test_the_true_cause_is_named_and_no_false_one(check, source, dtype, said, unsaid):
    run = check(source, dtype=dtype)
    assert severities(run)[0] == "wrong" and unsaid not in run.out, run.out
    assert said in paragraphs(run)[0].splitlines()[1], run.out


def test_the_end_of_the_budget_is_said(check):
    run = check(CLAMPED_FMAX, "--budget", 0)
    assert all("the budget ran out" in text for text in paragraphs(run))
    assert severities(run)[0] == "wrong"


def test_a_failure_that_needs_a_nans_payload_is_saved(cli, check):
    run = check(
        "def abs(x): return np.where(x.view('u2') == 0x7c01, 0, np.abs(x))", dtype="float16"
    )
    (text,) = paragraphs(run)
    assert "failures/abs-" in text and replay(cli, text).totals == (0, 1, 0)


def test_plain_rounding_does_not_alarm(cli):
    write("c.textproto", 'case { op: "matmul" dtype: "float16" shape: "128x64, 64x128" }')
    line = cli("c.textproto").out.splitlines()[0]
    assert "within rounding" in line and not re.search(r"% of limit|e\+\d+ ULP", line)
    line = cli("check", "--op", "add", "--dtype", "float16", "--filter", "*/round").out
    assert "within rounding" in line and "100%" not in line


@pytest.mark.parametrize(
    ("source", "case", "severity"),
    [
        (FMAX, 'op: "amax" shape: "9" data: "normal put(nan, 3)"', "convention"),
        ("def neg(x): return 0 - x", 'op: "neg" shape: "9" data: "values(0)"', "convention"),
        ("def add(a, b): return a", 'op: "add" shape: "3, 4" expect_error: "shape"', "convention"),
        (LOOSE_EXP, 'op: "exp" shape: "999"', "imprecise"),
        (
            "def sigmoid(x): return (1 + np.tanh(x / 2)) / 2",
            'op: "sigmoid" shape: "1" data: "values(-18)"',
            "imprecise",
        ),
        (CLAMPED_FMAX, 'op: "amax" shape: "2" data: "values(-inf)"', "wrong"),
        ("def neg(x): return ~x", 'op: "neg" dtype: "int32" shape: "9"', "wrong"),
        ("def exp(x): return x[1:]", 'op: "exp" shape: "9"', "wrong"),
        ("def exp(x): raise ValueError", 'op: "exp" shape: "9"', "wrong"),
    ],
)
def test_fail_on_names_the_least_severity_that_exits_1(python, source, case, severity):
    ranks = ["convention", "imprecise", "wrong"]
    assert python(source, case).code == 1
    for least in ranks:
        run = python(source, case, flags=["--fail-on", least])
        assert run.code == int(ranks.index(severity) >= ranks.index(least)), run.out
        assert run.totals == (0, 1, 0) and run.out.splitlines()[0].endswith(severity)


def test_an_unknown_severity_is_refused_before_anything_runs(python):
    run = python(FMAX, 'op: "amax" shape: "9"', flags=["--fail-on", "wrnog"])
    assert run.code == 2 and "wrong" in run.err and not run.out


def test_every_rendering_has_the_severity_and_junit_has_times(cli, python):
    python(LOOSE_EXP, 'op: "exp" shape: "999"')
    cli("report", "optest-report.pb", "--junit", "r.xml", "--csv", "r.csv", "--markdown", "r.md")
    case = ElementTree.parse("r.xml").find(".//testcase")
    assert case.find("failure").get("type") == "imprecise" and float(case.get("time")) > 0
    (row,) = csv.DictReader(Path("r.csv").read_text().splitlines(keepends=True))
    assert row["severity"] == "imprecise" and "| imprecise " in Path("r.md").read_text()


@pytest.mark.parametrize("baseline", ["base.pb", "base.textproto"])
def test_a_failure_that_gets_more_severe_is_a_regression(cli, python, baseline):
    case = 'op: "exp" shape: "999"'
    python(LOOSE_EXP, case, flags=["--report", "loose.pb"])
    python("def exp(x): return x", case, flags=["--report", "broken.pb"])
    assert cli("gate", "--baseline", baseline, "loose.pb", "--update").code == 0
    assert cli("gate", "--baseline", baseline, "loose.pb").code == 0
    run = cli("gate", "--baseline", baseline, "broken.pb")
    assert run.code == 1 and "imprecise -> wrong" in run.out
    cli("gate", "--baseline", baseline, "broken.pb", "--update")
    run = cli("gate", "--baseline", baseline, "loose.pb")
    assert run.code == 0 and "1 improvement" in run.out


def test_a_large_wrong_output_keeps_its_verdict_in_little_memory(cli):
    x = np.random.default_rng(0).standard_normal(2**24, "f4")
    np.save("x.npy", x)
    np.save("y.npy", 2 * x)
    cap = 600 << 20
    done = subprocess.run(
        [PROGRAM, "compare", "--op", "neg", "--input", "x.npy", "--output", "y.npy", "--jobs", "2"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "factor of -2" in done.stdout, done.stdout + done.stderr


def test_an_axis_of_extent_1_is_not_taken_for_a_tail(check):
    source = """
    def transpose(x, perm):
        y = x.transpose(perm)
        return y.mT.reshape(y.shape) if x.shape[2:] == (1,) and perm == (2, 0, 1) else y
    """
    first = paragraphs(check(source, "--exclude-tag", "crossed"))[0]
    assert "only with an axis of extent 1" in first and "tile" not in first


def test_an_axis_that_only_the_example_needs_is_not_called_the_cause(check):
    source = """
    def mean(x, axis):
        total = x.astype('f8').sum(axis)
        count = x.size / max(total.size, 1)
        return np.asarray(np.where(abs(total) > 65504, total * np.inf, total / count), 'f2')
    """
    first = paragraphs(check(source, "--budget", 20, dtype="float16"))[0]
    assert first.splitlines()[1].startswith("  cause: only on some data")


def test_rounding_a_partial_sum_to_16_bits_is_imprecise_even_where_the_sum_cancels(check):
    source = """
    def sum(x):
        halves = [half.astype('f8').sum(-1).astype(x.dtype) for half in np.array_split(x, 2, -1)]
        return np.asarray(halves[0].astype('f8') + halves[1].astype('f8')).astype(x.dtype)
    """
    run = check(source, "--filter", "sum/bfloat16/66047/*rising", "--budget", 0, dtype="bfloat16")
    assert severities(run) == ["imprecise"]
