"""A contract's clauses admit what they name and no more, and `--draft-contract` writes them."""

import textwrap
from pathlib import Path

import pytest
from conftest import ROOT, report_json, write

QUICKLY = ("--exclude-tag", "crossed", "--repeats", "1", "--budget", "0")


def statuses():
    return [case["status"] for case in report_json("optest-report.pb")["cases"]]


def severities():
    cases = report_json("optest-report.pb")["cases"]
    return {case["name"]: case["severity"] for case in cases if case["status"] == "FAILED"}


@pytest.fixture
def under(python):
    """The status of each case under a contract of one clause, given without its reason."""

    def run(block, fields, source, *cases):
        write("contract.textproto", f'{block} {{ {fields} reason: "on purpose" }}')
        done = python(source, *cases, flags=["--contract", "contract.textproto"])
        assert done.code in (0, 1), done.err
        return statuses()

    return run


def test_a_device_rule_holds_for_its_operators_and_types_alone(under):
    source = """
        def amax(x): return np.fmax.reduce(x, -1)
        def amin(x): return np.fmin.reduce(x, -1)
        """
    cases = [
        f'op: "{op}" dtype: "{dtype}" shape: "3" data: "values(1, nan, 2)"'
        for op, dtype in [("amax", "float32"), ("amax", "float16"), ("amin", "float32")]
    ]
    rule = 'op: "amax" dtype: "float32" max_ignores_nan: true'
    assert under("device", rule, source, *cases) == ["PASSED", "FAILED", "FAILED"]
    overridden = f'{rule} reason: "first" }} device {{ max_ignores_nan: false'
    assert under("device", overridden, source, *cases) == ["FAILED"] * 3


def test_an_input_class_excuses_its_own_elements_alone(under):
    source = """
        def exp(x): return np.where(np.isnan(x) | (x == 3), np.inf, np.exp(x))
        def softmax(x):
            e = np.exp(x - x.max(-1, keepdims=True))
            return np.nan_to_num(e / e.sum(-1, keepdims=True))
        def matmul(a, b): return np.nan_to_num(a @ b, posinf=0)
        """
    cases = [
        'op: "exp" shape: "3" data: "values(1, nan, 2)"',
        'op: "exp" shape: "3" data: "values(1, nan, 3)"',
        'op: "softmax" shape: "2x2" data: "values(1, nan, 2, 3)"',
        'op: "softmax" shape: "2x2" data: "values(1, nan, inf, 3)"',
        'op: "matmul" shape: "2x2, 2x2" data: "values(1, nan, 2, 3), 1"',
        'op: "matmul" shape: "2x2, 2x2" data: "values(1, nan, inf, 3), 1"',
    ]
    assert under("limit", 'excuse_input: "nan"', source, *cases) == ["PASSED", "FAILED"] * 3


@pytest.mark.parametrize(
    ("fields", "source", "near", "far"),
    [
        (
            "absolute_times_input: 1e-4",
            "def neg(x): return np.float32(0.005) - x",
            'op: "neg" shape: "9" data: "100"',
            'op: "neg" shape: "9" data: "10"',
        ),
        (
            "noise_factor: 100",
            "def sum(x): return x.sum(-1) + np.float32(1e-4)",
            'op: "sum" shape: "4" data: "1"',
            'op: "sum" shape: "4" data: "0.25"',
        ),
        (
            "any_zero_sign: true",
            "def sqrt(x): return np.sqrt(np.abs(x))",
            'op: "sqrt" shape: "2" data: "values(-0.0, 4)"',
            'op: "sqrt" shape: "2" data: "values(-0.0, -4)"',
        ),
    ],
)
def test_a_term_of_a_limit_admits_so_much(under, fields, source, near, far):
    assert under("limit", "allow_bias: false", source, near) == ["FAILED"]
    assert under("limit", fields, source, near, far) == ["PASSED", "FAILED"]


def test_a_limit_can_name_an_output(under):
    source = """
        def dynamic_quantize(x, to):
            scale = np.abs(x).max(-1, keepdims=True) / np.float32(126.999)
            return np.rint(x / scale).astype(to), scale
        """
    case = 'op: "dynamic_quantize" shape: "4x9" attr: "to=int8"'
    assert under("limit", 'output: "scale" ulps: 200', source, case) == ["PASSED"]
    assert under("limit", 'output: "output" ulps: 200', source, case) == ["FAILED"]


@pytest.mark.parametrize(
    ("kind", "excused"),
    [
        ("", {"near", "far", "raises"}),
        ('kind: "imprecise"', {"near"}),
        ('kind: "wrong"', {"near", "far"}),
        ('kind: ["crash", "error"]', {"crashes", "raises"}),
    ],
)
def test_a_known_failure_excuses_its_own_kind_alone(under, kind, excused):
    source = """
        import os
        def exp(x):
            if x.size == 3: os.abort()
            if x.size == 4: raise ValueError("no")
            return np.exp(x) * np.float32(1.000001 if x.size == 1 else 2)
        """
    names = ["near", "far", "crashes", "raises"]
    cases = [f'op: "exp" shape: "{size}" data: "1"' for size in (1, 2, 3, 4)]
    expected = ["SKIPPED" if name in excused else "FAILED" for name in names]
    assert under("known_failure", f'case: "exp/*" {kind}', source, *cases) == expected


@pytest.mark.parametrize(
    ("clause", "complaint"),
    [
        ('device { op: "sofmax" tf32: true', "softmax"),
        ('device { sort_ties: "frist"', "first"),
        ('limit { excuse_input: "nans"', "nan"),
        ("limit { noise_factor: 0.5", "at least 1"),
        ('limit { op: "sum" absolute_times_input: 1', "elementwise"),
        ('limit { op: "topk" output: "index"', "indices"),
        ('known_failure { case: "exp/*" kind: "crashes"', "crash"),
    ],
)
def test_a_bad_clause_is_named(cli, clause, complaint):
    write("bad.textproto", clause + ' reason: "r" }')
    run = cli("check", "--op", "exp", "--contract", "bad.textproto")
    assert run.code == 2
    assert "bad.textproto:1" in run.err
    assert complaint in run.err


@pytest.mark.parametrize(
    ("unit", "dtype", "rule"),
    [("truncating", "float16", 'accumulator: "truncating"'), ("3xtf32", "float32", "tf32x3: true")],
)
def test_one_line_admits_a_matrix_unit(cli, monkeypatch, unit, dtype, rule):
    kernel = f"python:{ROOT}/tools/tests/data/tensor_cores.py"
    command = ["check", "--backend", kernel, "--dtype", dtype, *QUICKLY, "--max-elements", "20000"]
    monkeypatch.setenv("UNIT", unit)
    assert cli(*command).code == 1
    write(
        "unit.textproto", f'device {{ op: "matmul" dtype: "{dtype}" {rule} reason: "its manual" }}'
    )
    run = cli(*command, "--contract", "unit.textproto")
    assert run.code == 0, run.out
    monkeypatch.setenv("UNIT", "tf32")
    assert dtype != "float32" or cli(*command, "--contract", "unit.textproto").code == 1


LOOSE_LIBRARY = """
    import os
    import numpy as np
    np.seterr(all="ignore")
    FACTOR = float(os.environ.get("FACTOR", 1))

    def sigmoid(x):  # holds an absolute error only
        return (0.5 + 0.5 * np.tanh(0.5 * x)) * FACTOR

    def exp(x):
        y = np.exp(x.astype(float)).astype(x.dtype)
        return np.where(np.isnan(x), np.inf, y) * FACTOR

    def amax(x):  # passes over NaN, and is wrong for a row of -inf
        return np.fmax.reduce(x, -1, initial=np.finfo(x.dtype).min) * FACTOR
    """


def test_a_draft_admits_all_but_the_wrong_cases(cli, monkeypatch):
    write("library.py", textwrap.dedent(LOOSE_LIBRARY))
    command = ["check", "--backend", "python:library.py", "--dtype", "float32", *QUICKLY]
    command += ["--max-elements", "20000"]
    assert cli(*command, "--draft-contract", "draft.textproto").code == 1
    before = severities()
    assert set(before.values()) == {"WRONG", "IMPRECISE", "CONVENTION"}
    draft = Path("draft.textproto").read_text()
    assert 'limit { op: "sigmoid" dtype: "float32" absolute: ' in draft
    assert 'limit { op: "exp" dtype: "float32" excuse_input: "nan"' in draft
    assert "max_ignores_nan" not in draft  # alone, it leaves a row of NaN failing
    assert "known_failure" not in draft
    assert draft.count("\n# Mends ") == draft.count("reason:")

    assert cli(*command, "--contract", "draft.textproto").code == 1
    assert severities() == {name: word for name, word in before.items() if word == "WRONG"}
    monkeypatch.setenv("FACTOR", "1.0005")
    cli(*command, "--contract", "draft.textproto", "--filter", "*/64x256/round")
    assert statuses() == ["FAILED"] * 3


def test_a_draft_extends_its_contract_and_replaces_no_other_file(cli):
    write("library.py", textwrap.dedent(LOOSE_LIBRARY))
    own = 'supports { dense_only: true reason: "written by hand" }\n'
    path = write("own.textproto", own)
    command = ["check", "--backend", "python:library.py", "--op", "exp", "--dtype", "float16"]
    refused = cli(*command, "--draft-contract", path)
    assert (refused.code, path.read_text()) == (2, own)
    assert cli(*command, *QUICKLY, "--contract", path, "--draft-contract", path).code == 1
    assert own in path.read_text()
    assert cli(*command, *QUICKLY, "--contract", path).code == 0


def test_a_draft_that_starts_with_another_contract_can_be_drafted_again(cli):
    write("base.textproto", 'device { flush_subnormals: true reason: "on purpose" }')
    command = ["check", "--op", "neg", "--dtype", "float32", "--filter", "*/round"]
    command += ["--contract", "base.textproto", "--draft-contract", "draft.textproto"]
    assert [cli(*command).code for _ in range(2)] == [0, 0]
    assert Path("draft.textproto").read_text().count("on purpose") == 1


def test_the_share_of_a_limit_counts_its_noise_factor(under):
    source = """
        def sum(x):
            return (x.sum(-1, "f8") + np.array([1e-6, 3e-5])).astype("f4")
        """
    case = 'op: "sum" shape: "2x4" data: "1"'
    assert under("limit", "noise_factor: 100", source, case) == ["PASSED"]
    (result,) = report_json("optest-report.pb")["cases"]
    assert result["accuracy"]["worst"]["index"] == ["1"]


@pytest.mark.parametrize(("output", "status"), [("sum", "PASSED"), ("output", "FAILED")])
def test_an_excuse_holds_for_the_output_that_it_names(under, output, status):
    source = """
        def add_rms_norm(x, residual, weight):
            return x * np.nan, np.nan_to_num(x + residual)
        """
    case = 'op: "add_rms_norm" shape: "1x4, 1x4, 4" data: "values(1, nan, 2, 3), 1, 1"'
    assert under("limit", f'output: "{output}" excuse_input: "nan"', source, case) == [status]
