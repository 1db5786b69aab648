"""Ordinary accidents must not end in a pass."""

import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM, ROOT, report_json, write

CHECK = ("check", "--dtype", "float32", "--backend", "python:k.py")
RUN = ("a.textproto", "--backend", "python:k.py", "--report", "new.pb")
GATE = ("gate", "--baseline", "base.textproto", "new.pb")

ONLY_EMPTY = """
import numpy as np
def exp(x):
    if x.size: raise NotImplementedError("to do")
    return x.copy()
"""


def test_empty_tensors_alone_pass_nothing(cli):
    write("k.py", ONLY_EMPTY)
    run = cli(*CHECK, "--report", "new.pb")
    assert run.code == 2 and "no element was judged" in run.err and "PASS" not in run.out
    run = cli(*GATE, "--update")
    assert run.code == 2 and "no element was judged" in run.err

    write("k.py", ONLY_EMPTY + "def neg(x): return np.negative(x)")
    run = cli(*CHECK)
    assert run.code == 0 and "PASS neg" in run.out and "PASS exp" not in run.out
    assert "SKIP exp/float32: no element was judged" in run.out and "of exp: to do" in run.out

    np.save("empty.npy", np.float32([]))
    run = cli("compare", "--op", "exp", "--input", "empty.npy", "--output", "empty.npy")
    assert run.code == 2 and "no element was judged" in run.err


def test_a_refusal_alone_passes_nothing(cli):
    refusal = 'case { op: "add" shape: "2, 3" expect_error: "shape" }'
    run = cli(write("a.textproto", refusal))
    assert (run.code, run.totals) == (2, (1, 0, 0)) and "no element was judged" in run.err
    write("a.textproto", refusal + 'case { op: "add" shape: "2" }')
    assert cli("a.textproto").code == 0
    # One shard may well get only the refusal.
    assert [cli("a.textproto", "--shard", f"{i}/2").code for i in range(2)] == [0, 0]


def test_min_cases_counts_each_operator_and_type(cli):
    write(
        "a.textproto",
        """case { op: "abs" shape: ["0", "1", "2"] }
           case { op: "abs" dtype: "float16" shape: ["0", "1"] }
           case { op: "abs" dtype: "bool" shape: "1" expect_error: "dtype" }""",
    )
    assert cli("a.textproto", "--min-cases", 1, "--report", "new.pb").code == 0
    assert cli(*GATE, "--update").code == 0
    run = cli("a.textproto", "--min-cases", 2, "--report", "new.pb")
    assert run.code == 2 and run.err.splitlines() == [
        "error: --min-cases 2: abs/float16 had 1 with an element judged"
    ]
    assert cli(*GATE).code == 2

    for least, code in [(1, 0), (2, 2)]:
        for i in range(2):
            flags = ["--min-cases", least, "--shard", f"{i}/2", "--report", f"{i}.pb"]
            assert cli("a.textproto", *flags).code == 0
        assert cli("merge", "0.pb", "1.pb", "--report", "new.pb").code == code


OPERATORS = """
import numpy as np, optest
def formula(q, k, v):
    batch, heads, length, width = q.shape
    return np.tanh(q * k) + v
@optest.operator(baseline=formula)
def mix(q, k, v): return formula(q, k, v)
"""


def test_the_line_says_how_thin_a_check_is(cli):
    write("myops.py", OPERATORS)
    write("k.py", "from myops import formula as mix")
    run = cli(*CHECK, "--ops", "myops.py", "--op", "mix", "--report", "new.pb")
    (line,) = (line for line in run.out.splitlines() if line.startswith("PASS"))
    (dropped,) = report_json("new.pb")["run"]["plan"]["dropped"]
    assert "only 1 shape" in line and f"{dropped['cases']} dropped" in line
    assert "of mix: its reference rejects them, as with ValueError" in run.out
    assert cli(*CHECK, "--ops", "myops.py", "--op", "mix", "--min-cases", 20).code == 2


def test_the_reference_is_never_tested_as_the_kernel(cli):
    write("myops.py", OPERATORS)
    write("k.py", "from myops import *")
    write("a.textproto", 'case { op: "mix" shape: "1x2x3x4" }')
    for command in (RUN, (*CHECK, "--op", "mix")):
        run = cli(*command, "--ops", "myops.py")
        assert run.code == 2 and "k.py: mix is the operator's reference" in run.err


@pytest.mark.parametrize(
    "source",
    [
        "def neg(x): return np.negative(x) if x.flags.c_contiguous else np.empty(x.shape, x.dtype)",
        """
        import torch
        OPTEST_DEVICE = "cpu"
        def neg(x): return -x if x.is_contiguous() else torch.empty(x.shape)""",
    ],
)
def test_an_unfilled_result_does_not_pass_on_a_freed_answer(python, source):
    cases = 'op: "neg" shape: ["8x8", "64x65", "400x400"] layout: ["dense", "transposed"]'
    run = python(source, cases)
    assert run.totals == (3, 3, 0) and "FAIL neg/float32/8x8/transposed" in run.out


def test_a_case_in_which_nothing_can_fail_is_an_error(python):
    zeros = "def exp(x): return np.zeros_like(x)"
    for shape, threshold in [("999", -1), ("9", 1)]:
        fields = f'op: "exp" shape: "{shape}" method: "file" thresholds {{ diff4: {threshold} }}'
        run = python(zeros, fields)
        assert run.code == 2 and "no wrong value could fail" in run.err
    run = python(zeros, 'op: "exp" shape: "999" method: "file" thresholds { diff1: 0.1 diff4: -1 }')
    assert run.code == 1


@pytest.mark.parametrize(
    ("body", "passes"),
    [("nump.add(a, b)", 0), ("np.ad(a, b)", 0), ("__import__('absent')", 0), ("a + b", 1)],
)
def test_a_slip_in_the_kernel_is_no_refusal(python, body, passes):
    run = python(f"def add(a, b): return {body}", 'op: "add" shape: "2, 3" expect_error: "shape"')
    assert run.totals == (passes, 1 - passes, 0)


def start_with_a_good_report(cli):
    write("a.textproto", 'case { op: "neg" shape: ["1", "2"] }')
    write("helper.py", "def minus(x): return -x")
    write("k.py", "import helper\ndef neg(x): return helper.minus(x)")
    assert cli(*RUN).code == 0 and cli(*GATE, "--update").code == 0


def test_resume_does_not_reuse_a_finished_run(cli):
    start_with_a_good_report(cli)
    write("helper.py", "def minus(x): return x + 1  # broken")
    run = cli(*RUN, "--resume")
    assert run.totals == (0, 2, 0) and "had finished" in run.err

    frozen = ROOT / "tools/tests/data/release-0.1"
    subprocess.run(["cp", "-r", frozen / "board/npy", "board"], check=True)
    on_board = (frozen / "exported.textproto", "--backend", "files:board", "--resume")
    assert cli(*on_board).totals == (2, 0, 0)
    for output in Path("board").glob("*/output.npy"):
        output.unlink()
    assert cli(*on_board).totals == (0, 2, 0)


def test_an_earlier_report_is_not_gated_after_a_full_disk(cli):
    start_with_a_good_report(cli)
    earlier = Path("new.pb").read_bytes()
    write("k.py", "def neg(x): return x + 1")
    # Writes to the worker's shared memory count against this limit too, so the model fails here.
    write("a.textproto", 'case { op: "neg" input { values: 1 } output { values: 1 } }')
    done = subprocess.run(
        [PROGRAM, "a.textproto", "--report", "new.pb"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert done.returncode == 2 and "1 failed" in done.stdout
    assert Path("new.pb").read_bytes() == earlier
    run = cli(*GATE)
    assert run.code == 2 and "new.pb: is from an earlier run" in run.err


def test_an_earlier_report_is_not_gated_after_a_command_that_wrote_none(cli):
    start_with_a_good_report(cli)
    assert cli(*RUN[:-1], "0.pb", "--shard", "0/2").code == 0
    assert cli("merge", "0.pb", "--report", "new.pb").code == 2
    assert cli(*GATE).code == 2
    assert cli(*RUN).code == 0 and cli(*GATE).code == 0

    assert cli(*RUN[:-1], "1.pb", "--shard", "1/2").code == 0
    write("k.py", "import absent")
    assert cli(*RUN).code == 2 and cli(*GATE).code == 2
    assert cli(*RUN[:-1], "1.pb", "--shard", "1/2").code == 2
    run = cli("merge", "0.pb", "1.pb", "--report", "whole.pb")
    assert run.code == 2 and "1.pb: is from an earlier run" in run.err
    Path("new.pb.pending").unlink()
    assert cli(*GATE).code == 0
