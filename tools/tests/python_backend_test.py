"""The calling convention of python:FILE.py, and what it catches."""

import subprocess
import sys

import pytest
from conftest import PROGRAM, read_report, report_json, write

EXP = 'op: "exp" shape: "33"'


def test_a_right_kernel_passes_and_a_wrong_one_fails(python):
    case = 'op: "exp" dtype: ["float32", "float16", "bfloat16"] shape: ["33x7", "scalar", "0"]'
    assert python("def exp(x): return np.exp(x.astype('f4')).astype(x.dtype)", case).totals == (
        9,
        0,
        0,
    )
    run = python("def exp(x): return np.exp(x.astype('f2')).astype(x.dtype)", EXP)
    assert (run.code, run.totals) == (1, (0, 1, 0))
    assert "--backend python:kernels.py" in run.out


def test_imported_callables_are_kernels(python):
    source = "from numpy import sum, matmul, add, clip"
    cases = ['op: ["sum", "matmul", "add", "clip"] shape: "9x9"', 'op: "neg" shape: "9"']
    run = python(source, *cases)
    assert run.totals == (4, 0, 1), run.out + run.err


def test_tensors_and_attributes_arrive_as_described(python):
    source = """
        def sum(x, axis, keepdims):
            assert (axis, keepdims) in [((0, 1), False), (None, False), (-1, False)]
            assert x.strides == (-4, 24) and x[2].ctypes.data % 64 == 4
            return x.sum(axis)
        def cast(x, *, to, rounding, saturate):
            assert isinstance(to, np.dtype) and (rounding, saturate) == ("trunc", False)
            return (x.astype(to),)
        def full(shape, value, dtype):
            assert shape == (3,) and value == 2**64 - 1
            return np.full(shape, value, dtype)
        def concat(*xs, axis): return np.concatenate(xs, axis)
        def layer_norm(x, bias, eps):
            assert eps == 1e-5
            y = (x - x.mean()) / np.sqrt(x.var() + np.float32(eps))
            return y if bias is None else y + bias
        def matmul(a, b, out, c=None): out[...] = a @ b
    """
    run = python(
        source,
        'op: "sum" shape: "3x4" input { strides: "-1,6" offset: 1 } '
        'attr: ["axis=0,1", "axis=none", "axis=-1"]',
        'op: "cast" shape: "9" attr: "to=int8"',
        f'op: "full" shape: "3" dtype: "uint64" attr: "value={2**64 - 1}"',
        'op: "concat" shape: ["2", "2, 3, 4"]',
        'op: "layer_norm" shape: ["9", "9, none, 9", "9, 9"]',
        'op: "matmul" shape: "4x4"',
    )
    assert run.totals == (10, 0, 1), run.out + run.err
    assert "the kernel has no parameter weight" in run.out


def test_what_the_signature_leaves_out_is_skipped_or_an_error(python):
    run = python(
        "def sum(x): return x.sum(-1)",
        'op: "sum" shape: "3x4" attr: ["axis=-1", "axis=1", "axis=0"]',
    )
    assert (run.code, run.totals) == (0, (2, 0, 1))
    run = python("def transpose(x): return x.T", 'op: "transpose" shape: "3x4" attr: "perm=1,0"')
    assert run.code == 2 and "needs a parameter perm" in run.err
    run = python("def softmax(x, dim): return x", 'op: "softmax" shape: "3"')
    assert run.code == 2 and "'dim'; the operator has x, axis" in run.err
    run = python("def exp(x): raise NotImplementedError('later')", EXP)
    assert (run.code, run.totals) == (2, (0, 0, 1)) and "later" in run.out


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("def exp(x): return np.exp(x.astype('f8'))", "returned float64[33]; expected float32[33]"),
        ("def exp(x): return np.exp(x)[:-1]", "returned float32[32]"),
        ("def exp(x): np.exp(x)", "returned NoneType"),
        ("def exp(x): return 1 / 0", 'ZeroDivisionError: division by zero\n    File "'),
        ("def exp(x): return np.exp(x, out=x)", "changed its input x"),
        ("def exp(x, out): out[:32] = np.exp(x[:32])", "1 outputs still hold the poison"),
        ("def exp(x, out): out[...] = out * 0 + np.exp(x)", "33 mismatch in NaN"),
        ("def exp(x, out): out[...] = np.nan_to_num(out) + np.exp(x)", "this was run 2"),
        (
            "def exp(x, out):\n np.exp(x, out=out)\n"
            " np.lib.stride_tricks.as_strided(out, [34])[33] = 0",
            "wrote past the end of the output, starting 1 elements beyond",
        ),
    ],
)
def test_each_kind_of_misbehaviour_is_named(python, body, said):
    run = python(body, EXP)
    assert run.code == 1
    assert said in run.out


@pytest.mark.parametrize(
    ("formula", "data", "code"),
    [
        ("x.var(-1)", "normal(100, 1)", 0),
        ("(x * x).mean(-1) - x.mean(-1) ** 2", "normal(100, 1)", 1),
        ("x.var(-1, ddof=1)", "normal", 1),
    ],
)
def test_the_limit_of_a_variance_catches_its_usual_bugs(python, formula, data, code):
    run = python(f"def var(x): return {formula}", f'op: "var" shape: "9x20011" data: "{data}"')
    assert run.code == code, run.out


def test_the_second_poison_finds_an_unwritten_nan(python):
    source = "def sqrt(x, out): out[x >= 0] = np.sqrt(x[x >= 0])"
    assert python(source, 'op: "sqrt" shape: "9" data: "normal"').code == 1


def test_a_write_into_a_stride_gap_is_caught(python):
    source = """
        def exp(x, out):
            np.lib.stride_tricks.as_strided(out, x.shape, [4])[...] = 0
            np.exp(x, out=out)
    """
    assert "wrote into a gap" in python(source, EXP + ' output { layout: "stepped" }').out


def test_the_report_lists_the_checks_in_force(python):
    python(
        "def exp(x, out): np.exp(x, out=out)\ndef abs(x): return np.abs(x)",
        'op: ["exp", "abs"] shape: "3"',
    )
    filled, returned = (set(case["checks"]) for case in read_report("optest-report.pb")["cases"])
    assert returned == {"isolation", "inputs_unchanged", "repeats=2"}
    assert filled == returned | {"poisoned_output", "guard_bytes"}


def test_in_place_only_where_the_kernel_offers_it(python):
    source = "def neg(x, out):\n assert out is x\n np.negative(x, out=out)\n"
    case = 'op: "neg" shape: "9" in_place: true'
    assert python(source, case).totals == (0, 0, 1)
    assert python(source + "neg.in_place = True", case).totals == (1, 0, 0)


def test_an_illegal_call_must_be_refused(python):
    source = "def add(a, b): return a + b\ndef mul(a, b): return a"
    run = python(
        source,
        'op: ["add", "mul"] shape: "2, 3" expect_error: "shape"',
        'op: "add" shape: "2, 2, 2" expect_error: "inputs"',
        'op: "add" shape: "512x512" tile: "512x512" expect_error: "tile"',
    )
    assert run.totals == (1, 1, 2)
    assert "accepted an illegal call" in run.out


def test_torch_tensors_on_a_device(python):
    source = """
        import torch
        OPTEST_DEVICE = "cpu"
        def abs(x, out):
            assert x.data_ptr() % 64 == 2
            torch.abs(x, out=out)
        def neg(x, out): out.as_strided([10], [1]).zero_()
    """
    case = """op: ["abs", "neg"] dtype: "bfloat16" shape: "9" layout: ["dense", "reversed"]
              input { offset: 1 }"""
    run = python(source, case)
    assert run.totals == (1, 1, 2), run.out
    assert "wrote past the end" in run.out


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def exp(x) return x", "SyntaxError"),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("import os; os.abort()", "died of SIGABRT"),
        ("OPTEST_DEVICE = 'nowhere'", "can't use the device nowhere"),
    ],
)
def test_a_module_that_does_not_load_is_no_wrong_kernel(python, source, said):
    run = python(source, EXP)
    assert run.code == 2 and said in run.err


def test_a_missing_interpreter_module_or_file(python, cli):
    run = python("", EXP, flags=["--python", "no-such-python"])
    assert run.code == 2 and "can't run no-such-python" in run.err and "--python" in run.err
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    run = python("", EXP, flags=["--python", "bare/bin/python"])
    assert run.code == 2 and "No module named 'numpy'" in run.err
    run = cli("cases.textproto", "--backend", "python:absent.py")
    assert run.code == 2 and "absent.py: No such file" in run.err


def test_any_backend_can_be_the_baseline(python):
    write("sloppy.py", "import numpy as np\ndef exp(x): return np.exp(x) * np.float32(1.001)")
    source = "def exp(x): return np.exp(x) * np.float32(1.0018)"
    baseline = ["--baseline-backend", "python:sloppy.py"]
    assert python(source, EXP, flags=baseline).code == 0
    assert python(source, EXP, flags=[*baseline, "--thresholds", "dual:L1"]).code == 1
    assert python(source, EXP, flags=["--baseline-backend", "npu"]).code == 1


@pytest.mark.parametrize(
    ("fault", "failure"),
    [
        ("pass", "FAILURE_UNSPECIFIED"),
        ("out[-1] = 0", "WRONG_OUTPUT"),
        ("x[-1] = 9", "CHANGED_INPUT"),
        ("np.lib.stride_tricks.as_strided(out, [out.size + 1])[-1] = 0", "STRAY_WRITE"),
        ("raise ValueError('the kernel wrote nothing')", "NO_OUTPUT"),
    ],
)
def test_each_kind_of_failure_is_recorded_for_small_and_large_tensors(python, fault, failure):
    source = f"""
        def neg(x, out):
            np.negative(x, out)
            {fault}
    """
    python(source, 'op: "neg" shape: ["5", "3000000", "7", "2000000"]')
    assert [case["failure"] for case in report_json("optest-report.pb")["cases"]] == [failure] * 4


def test_large_tensors_are_held_once(cli):
    write("kernels.py", "import numpy as np\ndef neg(x, out): np.negative(x, out)")
    write("a.textproto", f'case {{ op: "neg" shape: "{2**26}" }}')
    arguments = ["-f", "%M", PROGRAM, "a.textproto", "--backend", "python:kernels.py"]
    run = cli(*arguments, program="time")
    tensor_kilobytes = 2 * 4 * 2**26 / 1024
    assert run.code == 0 and int(run.err) < 1.25 * tensor_kilobytes + 100_000
