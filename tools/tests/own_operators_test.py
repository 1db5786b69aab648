"""Operators that users define, in Python and in a C++ project of their own."""

import textwrap
import xml.etree.ElementTree as ET

import numpy as np
import optest
import pytest
from conftest import ROOT, write

EXAMPLES = ROOT / "tools/examples"
OPS = ["--ops", EXAMPLES / "python/operators.py"]


def test_the_python_examples_pass(cli):
    backend = ["--backend", f"python:{EXAMPLES}/python/kernels.py"]
    run = cli(EXAMPLES / "python/cases.textproto", *OPS, *backend)
    assert run.totals == (16, 0, 0), run.out + run.err
    assert (
        cli(EXAMPLES / "python/cases.textproto", *OPS, *backend, "--thresholds", "classic").code
        == 0
    )
    assert "attention(q, k, v; causal=false)" in cli("list", *OPS).out


ATTENTION = """
    def attention(q, k, v):
        q, k, v = (x.astype("f4") for x in (q, k, v))
        total, y = 0, 0
        for j in {keys}:
            weight = np.exp((q * k[j]).sum(-1, keepdims=True) / np.float32(8))
            total, y = total + weight, (y + weight * v[j]).astype("{accumulator}")
        return (y / total).astype("{result}")
"""


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("keys", "accumulator", "code"),
    [
        ("range(1025)", "f4", 0),
        ("range(1024, -1, -1)", "f4", 0),
        ("range(1024)", "f4", 1),
        ("range(1025)", "f2", 1),
    ],
)
def test_the_derived_limit_admits_other_orders_and_catches_bugs(
    python, dtype, keys, accumulator, code
):
    source = ATTENTION.format(keys=keys, accumulator=accumulator, result=dtype)
    run = python(
        source, f'op: "attention" dtype: "{dtype}" shape: "33x64, 1025x64, 1025x64"', flags=OPS
    )
    assert run.code == code, run.out + run.err


def test_faults_in_a_definition_are_errors(python):
    case = 'op: "twice" shape: "9"'
    define = "import optest\n@optest.operator(baseline=lambda x: {} * x)\ndef {}(x): return 2 * x"
    write("ops.py", define.format(3, "twice"))
    run = python("def twice(x): return x + x", case, flags=["--ops", "ops.py"])
    assert run.code == 2 and "baseline differs" in run.err

    write("ops.py", define.format(2, "twice"))
    write("again.py", define.format(2, "twice"))
    run = python("def twice(x): return x + x", case, flags=["--ops", "ops.py", "--ops", "again.py"])
    assert run.code == 2 and "already an operator" in run.err


QUANTISER = """
import numpy as np, optest
def formula(x, rounding=np.rint): return rounding(x / (np.abs(x).max(-1, keepdims=True) / 127))
@optest.operator(baseline=formula)
def quantise(x): return formula(x)
"""


@pytest.mark.parametrize(("rounding", "code"), [("rint", 0), ("trunc", 1)])
def test_noise_may_tip_a_jump(python, rounding, code):
    write("ops.py", QUANTISER)
    kernel = f"from ops import formula\ndef quantise(x): return formula(x, np.{rounding})"
    run = python(kernel, 'op: "quantise" shape: "1024x1024"', flags=["--ops=ops.py", "--seed=1"])
    assert run.code == code, run.out + run.err


@pytest.mark.parametrize("result", ["(x, x.sum())", "x.astype('int8')"])
def test_other_outputs_point_to_a_pytorch_reference(cli, result):
    define = f"def f(x): return {result}\n"
    write("ops.py", f"import optest\n{define}f = optest.operator(baseline=f)(f)")
    write("k.py", define)
    run = cli("check", "--ops", "ops.py", "--backend", "python:k.py")
    assert run.code == 2 and "check --reference" in run.err and "FAIL" not in run.out


@pytest.mark.parametrize("name", ["exp", "topk", "swiglu", "attention"])
def test_an_operator_of_ones_own_wins_over_a_built_in_one(python, name):
    write(
        "ops.py",
        f"import optest\n@optest.operator(baseline=lambda x: 2 * x)\ndef {name}(x): return 2 * x",
    )
    kernel = f"def {name}(x): return x + x"
    run = python(kernel, f'op: "{name}" shape: "9"', flags=["--ops", "ops.py"])
    assert run.totals == (1, 0, 0), run.out + run.err


def test_assert_correct_takes_an_operator_of_ones_own(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "python")
    from operators import bias_gelu

    x, bias = np.linspace(-3, 3, 99, dtype="f4"), np.float32([0.5])
    optest.assert_correct(bias_gelu, [x, bias], bias_gelu(x, bias).astype("f4"))
    with pytest.raises(AssertionError):
        optest.assert_correct(bias_gelu, [x, bias], bias_gelu(x, bias).astype("f2").astype("f4"))


def test_a_cpp_project_builds_against_the_installed_library(cli, cpp_project):
    run = cli(
        EXAMPLES / "own_operators/cases.textproto",
        ROOT / "cases/pypto",
        program=cpp_project(EXAMPLES / "own_operators") / "own-operators",
    )
    assert run.totals == (19, 0, 0), run.out + run.err


def test_the_googletest_bridge(cli, monkeypatch):
    bridge = ROOT / "build/bin/bridge-example"
    write(
        "a.textproto",
        """case { op: "sum" shape: "3x4" attr: ["axis=-1", "axis=0"] }
           case { op: "sqrt" input { values: 4 } output { values: 3 } }
           case { op: "abs" shape: "4x4" layout: "nz" }
           case { op: "typo" }""",
    )
    run = cli("a.textproto", "--gtest_output=xml:a.xml", program=bridge)
    assert run.code == 1 and "worst [0]: got 2" in run.out
    tests = ET.parse("a.xml").getroot()
    assert (tests.get("tests"), tests.get("failures"), len(tests.findall(".//skipped"))) == (
        "6",
        "2",
        1,
    )

    run = cli("a.textproto", "--gtest_filter=Matcher.*:sum.float32/3x4/axis=_1", program=bridge)
    assert run.code == 0 and "[  PASSED  ] 2 tests" in run.out
    monkeypatch.setenv("GTEST_TOTAL_SHARDS", "2")
    monkeypatch.setenv("GTEST_SHARD_INDEX", "1")
    assert "Running 3 tests" in cli("a.textproto", program=bridge).out


def test_a_default_keeps_its_capitals(python):
    source = """
    import optest

    @optest.operator(baseline=lambda x, layout="NCHW": x if layout == "NCHW" else -x)
    def keep(x, layout="NCHW"):
        return x if layout == "NCHW" else -x
    """
    write("ops.py", textwrap.dedent(source))
    run = python("def keep(x): return x + 0", 'op: "keep" shape: "5"', flags=["--ops", "ops.py"])
    assert run.totals == (1, 0, 0), run.out + run.err
