"""plugin:LIB.so, with the plugins that ship and with faulty ones."""

import subprocess

import pytest
from conftest import ROOT, read_report, write

PLUGINS = ROOT / "build/plugins"


def run_plugin(cli, library, cases, *flags):
    return cli(write("a.textproto", cases), "--backend", f"plugin:{library}", *flags)


def test_the_tutorial(cli):
    assert len((ROOT / "tools/plugins/tutorial.c").read_text().splitlines()) < 60
    cases = """case { op: ["relu", "sum", "exp"] shape: "33x257" }
               case { op: "sum" shape: "scalar" expect_error: "shape" }"""
    run = run_plugin(cli, PLUGINS / "libtutorial.so", cases)
    assert run.totals == (3, 0, 1) and "only relu and sum" in run.out


def test_onednn(cli):
    cases = """
        case { op: ["abs", "relu", "sqrt", "add", "sub", "mul", "div", "maximum", "minimum"]
               shape: "33x257" }
        case { op: ["exp", "tanh", "sigmoid"] shape: "33x257" }
        case { op: "mul" shape: "33x257, 257" }
        case { op: ["sum", "mean", "amax", "amin", "softmax"] shape: "33x257"
               attr: ["axis=0", "axis=1"] }
        case { op: "matmul" shape: ["2x33x257, 257x65", "33x257, 257x65, 65"] }
        case { op: "matmul" shape: "257x33, 65x257" attr: ["transpose_a=true", "transpose_b=true"] }
        case { op: "abs" dtype: "int8" shape: "4" }"""
    run = run_plugin(cli, PLUGINS / "libonednn.so", cases)
    assert run.totals == (26, 0, 1), run.out


def test_opencl(cli):
    cases = """case { op: ["add", "sum"] shape: ["1", "33x1025"] }
               case { op: "matmul" shape: ["33x257, 257x65", "1x1"] }"""
    run = run_plugin(cli, PLUGINS / "libopencl.so", cases)
    assert run.totals == (6, 0, 0), run.out
    assert all("device_seconds" in case for case in read_report("optest-report.pb")["cases"])


@pytest.mark.parametrize(
    ("size", "said"),
    [
        (2, "1 outputs still hold the poison"),
        (3, "wrote past the end of the output"),
        (4, "wrote before the output"),
        (5, "changed its input x"),
        (6, "1 mismatch in NaN"),
        (7, "wrote outside its workspace"),
        (8, "died of SIGSEGV"),
        (9, "died of SIGABRT (Aborted)\n  it printed:\n  last words"),
        (10, "no answer within 1 s"),
        (11, "tile 8 on device 3"),
    ],
)
def test_each_fault_fails_its_own_case(cli, size, said):
    cases = f'case {{ op: "abs" shape: ["{size}", "1"] tile: "8" }}'
    run = run_plugin(cli, PLUGINS / "libfaulty.so", cases, "--timeout", 1, "--device", 3)
    assert (run.code, run.totals) == (1, (1, 1, 0))
    assert said in run.out


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("int other;", "has no symbol optest_plugin"),
        ("const unsigned optest_plugin[8] = {99};", "is for version 99"),
        (None, "a plugin is a shared library"),
    ],
)
def test_a_library_that_is_no_plugin_is_no_wrong_kernel(cli, source, said):
    write("lib.so", "text")
    if source:
        subprocess.run(
            ["gcc", "-shared", "-fPIC", write("a.c", source), "-o", "lib.so"], check=True
        )
    run = run_plugin(cli, "lib.so", 'case { op: "abs" shape: "1" }')
    assert run.code == 2 and said in run.err
