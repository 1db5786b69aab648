"""What users built on release 0.1 keeps working: programs, case names, baselines and exports."""

import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, write

FROZEN = ROOT / "tools/tests/data/release-0.1"


def test_cpp_programs_build_against_an_installed_copy(cli, cpp_project):
    built = cpp_project(FROZEN / "cpp")
    run = cli(FROZEN / "cpp/cases.textproto", program=built / "own-operators")
    assert run.totals == (11, 0, 0), run.out + run.err
    run = cli(FROZEN / "exported.textproto", program=built / "bridge-example")
    assert run.code == 0 and "[  PASSED  ] 3 tests" in run.out, run.out
    run = cli(program=built / "public-headers")
    assert run.code == 0 and "[  PASSED  ] 4 tests" in run.out, run.out


def test_the_python_examples(cli):
    folder = FROZEN / "python"
    flags = ["--ops", folder / "operators.py", "--backend", f"python:{folder}/kernels.py"]
    run = cli(folder / "cases.textproto", *flags)
    assert run.totals == (16, 0, 0), run.out + run.err


@pytest.mark.parametrize("source", ["def topk(values): return values", "topk = max"])
def test_a_function_may_have_a_later_operators_name_by_chance(cli, source):
    write("k.py", f"def neg(x): return -x\n{source}")
    check = ["check", "--dtype", "float32", "--backend", "python:k.py", "--filter", "*/round"]
    run = cli(*check)
    assert run.code == 0 and run.err.count("note: topk is not tested") == 1, run.out + run.err
    run = cli(*check, "--op", "topk")
    assert run.code == 2 and "topk needs a parameter k" in run.err
    cases = 'case { op: "neg" shape: "4" } case { op: "topk" shape: "4" attr: "k=2" }'
    run = cli(write("a.textproto", cases), "--backend", "python:k.py")
    assert (run.code, run.totals) == (0, (1, 0, 1)) and "needs a parameter k" in run.out


def test_an_operator_of_ones_own_wins_over_a_later_one(cli):
    source = (FROZEN / "python/operators.py").read_text().replace("attention", "topk")
    listed = cli("list", "topk", "--ops", write("ops.py", source))
    assert listed.code == 0 and "topk(q, k, v" in listed.out
    write("k.py", "def topk(values): return values")
    run = cli("check", "--ops", "ops.py", "--backend", "python:k.py")
    assert run.code == 2 and "can't take this call" in run.err


def frozen_names(file):
    return set(lzma.decompress((FROZEN / file).read_bytes()).decode().splitlines())


def test_the_shipped_cases_keep_their_names(cli):
    today = cli(ROOT / "cases", "--list").out.splitlines()
    assert not frozen_names("case_names.txt.xz").difference(today)


def test_generated_cases_keep_their_names(cli):
    """The gate takes a name that is missing for a regression."""
    released = frozen_names("check_names.txt.xz")
    ops = {f"--op={name.partition('/')[0]}" for name in released}
    today = cli("check", *ops, "--dtype", "float16", "--list").out.splitlines()
    assert not released.difference(today)


def test_a_text_baseline_still_gates(cli):
    kernels = (FROZEN / "gated_kernels.py").read_text()

    def gate(source):
        write("kernels.py", source)
        cli(FROZEN / "gated.textproto", "--backend", "python:kernels.py", "--report", "new.pb")
        return cli("gate", "--baseline", FROZEN / "baseline.textproto", "new.pb")

    run = gate(kernels)
    assert run.code == 0 and "0 regressions, 0 inconclusive, 0 improvements, 0 new" in run.out
    run = gate(kernels.replace("x.size == 3", "x.size >= 3"))
    assert run.code == 1 and "1 regression," in run.out and "abs/float32/4" in run.out


@pytest.mark.parametrize("kind", ["npy", "bin", "h5"])
def test_an_exported_folder_is_still_judged(cli, kind):
    arguments = [FROZEN / "exported.textproto", "--backend", f"files:{FROZEN}/board/{kind}"]
    assert cli(*arguments).totals == (2, 0, 0)
    run = cli(*arguments, "--seed", 1)
    assert run.totals == (0, 2, 0) and "exported with other inputs" in run.out


def test_exporting_again_keeps_the_outputs_of_the_same_inputs(cli):
    shutil.copytree(FROZEN / "board/npy", "board")
    assert cli("export", FROZEN / "exported.textproto", "--to", "board").code == 0
    arguments = [FROZEN / "exported.textproto", "--backend", "files:board"]
    assert cli(*arguments).totals == (2, 0, 0)
    (output,) = Path("board").glob("add*/output.npy")
    np.save(output, np.load(output) + 1)
    assert cli(*arguments).totals == (1, 1, 0)
