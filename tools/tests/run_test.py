"""The run and list commands, as a user meets them."""

import json
import os
import pty
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT, read_report, write

GOOD = 'case { op: "abs" shape: "4" }\n'
MALFORMED = 'case { op: "abs"\n shap: "4" }\n'
FAILING = 'case { op: "sqrt" input { values: 4 } output { values: 3 } }\n'


@pytest.mark.parametrize("chip", ["910b", "950", "mini"])
def test_every_suite_passes_on_every_chip(cli, chip):
    run = cli(ROOT / "cases", "--exclude-tag", "network", "--backend", f"npu:{chip}", "-q")
    assert run.code == 0, run.out + run.err
    assert run.totals[0] > 2000 and run.totals[1:] == (0, 0)


def test_default_tilings_reach_their_modelled_efficiency(cli):
    assert cli(ROOT / "cases/networks", "--filter", "*/square").totals == (4, 0, 0)
    for case in read_report("optest-report.pb")["cases"]:
        kind = "compute" if case["op"] == ["matmul"] else "io"
        assert 0.6 <= float(case["modelled"][0][f"{kind}_efficiency"][0]) <= 1, case["name"]


@pytest.mark.parametrize(
    ("cases", "kind", "least"),
    [
        ("attention/*/large", "compute", 0.45),
        ("conv2d/*/large", "compute", 0.5),
        ("add_rms_norm/*/large", "io", 0.7),
        ("*/prefill_gate", "io", 0.7),
        ("*/tile=4x1024/decode_attention", "io", 0.7),
    ],
)
def test_fused_kernels_reach_their_modelled_efficiency(cli, cases, kind, least):
    assert cli(ROOT / "cases/networks", "--filter", cases).totals == (1, 0, 0)
    (case,) = read_report("optest-report.pb")["cases"]
    assert least <= float(case["modelled"][0][f"{kind}_efficiency"][0]) <= 1


def test_a_decode_step_is_ranked_with_each_kernel_once_at_its_best_tiling(cli):
    run = cli(ROOT / "cases/networks", "--tag", "decode", "-q")
    assert "the model's time in 9 of its 10 distinct calls, modelled" in run.out
    ranked = [line for line in run.out.splitlines() if "/decode_" in line]
    assert ranked[0].endswith("decode_up") and ranked[1].endswith("tile=4x1024/decode_attention")
    assert len(ranked) == 9


@pytest.mark.parametrize(
    ("text", "code", "totals"),
    [
        (GOOD, 0, (1, 0, 0)),
        (GOOD + FAILING, 1, (1, 1, 0)),
        (MALFORMED + GOOD, 2, (1, 0, 0)),
        (MALFORMED + FAILING, 1, (0, 1, 0)),
        (GOOD + 'case { op: "add" shape: "2, 3" }', 2, (1, 0, 0)),
        ("", 2, (0, 0, 0)),
    ],
)
def test_exit_codes(cli, text, code, totals):
    run = cli(write("a.textproto", text))
    assert (run.code, run.totals) == (code, totals)
    assert code != 2 or "error: a.textproto" in run.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "absent: No such file"),
        (["empty"], "holds no case file"),
        (["a.textproto", "--filter", "exp*"], "none of the 1 cases matches --filter exp*"),
        (["a.textproto", "--max-elements", "3"], "nothing was judged"),
        (["a.textproto", "--backend", "npu:911b"], "did you mean '910b'?"),
        (["a.textproto", "--report", "r.txt"], "ends in .pb"),
        (["a.textproto", "--report", "a.textproto/r.pb"], "can't write"),
        (["a.textproto", "--seed", "-1"], "--seed"),
        (["a.textproto", "--sed", "1"], "--sed"),
        ([], "give a case file"),
    ],
)
def test_a_run_that_judged_nothing_never_passes(cli, arguments, cause):
    write("a.textproto", GOOD)
    Path("empty").mkdir()
    run = cli(*arguments)
    assert run.code == 2
    assert cause in run.err


@pytest.mark.parametrize("name", ["out/r.pb", "r.textproto"])
def test_the_report_says_what_was_run_and_how_it_was_judged(cli, name):
    write("a.textproto", 'case { op: "exp" shape: "999" tag: "mine" }\n' + FAILING + MALFORMED)
    cli("run", "a.textproto", "--seed", 7, "--contract", "ieee", "--report", name)
    report = read_report(name)
    assert report["format_version"] == ["1"] and report["complete"] == ["true"]
    assert "a.textproto:4: unknown field 'shap'; did you mean 'shape'?" in report["errors"]
    run = report["run"][0]
    assert (run["seed"], run["contract"], run["backend"]) == (["7"], ["ieee"], ["npu:910b"])
    assert run["version"] and run["machine"][0]["processor"]
    passed, failed = report["cases"]
    assert (passed["status"], failed["status"]) == (["PASSED"], ["FAILED"])
    assert passed["accuracy"][0]["thresholds"][0]["source"] == ["ieee contract: 3 ULP"]
    assert 0 < float(passed["accuracy"][0]["metrics"][0]["max_ulp"][0]) <= 1
    assert int(passed["modelled"][0]["cycles"][0]) > 0 and "modelled" not in failed
    assert failed["accuracy"][0]["worst"][0]["got"] == ["2"]


def test_a_replay_command_gives_the_same_result(cli):
    write("my cases/it's é.textproto", 'case { op: "exp" shape: ["99", "999"] data: "normal" }')
    cli("my cases", "--seed", 5, "--backend", "npu:mini", "--report", "r.textproto")
    case = read_report("r.textproto")["cases"][1]
    command = shlex.split(case["replay"][0].replace("\\\\", "\\"))
    assert cli(*command[1:], "--report", "r.textproto").totals == (1, 0, 0)
    assert read_report("r.textproto")["cases"] == [case]


def test_list_filter_and_max_elements(cli):
    write("a.textproto", 'case { op: ["abs", "exp"] shape: ["4", "40"] }')
    listed = cli("a.textproto", "--list", "--filter", "exp/*")
    assert (listed.code, listed.out) == (0, "exp/float32/4\nexp/float32/40\n")
    assert not Path("optest-report.pb").exists()
    run = cli("--max-elements", 4, "a.textproto")
    assert (run.code, run.totals) == (0, (2, 0, 2))
    assert "40 elements, above --max-elements 4" in run.out
    assert "sum(x; axis=-1, keepdims=false)" in cli("list").out


def test_the_file_thresholds_alone_can_be_asked_for(cli):
    text = (
        'case { op: "sqrt" input { values: 4 } output { values: 2.01 } thresholds { diff1: 0.1 } }'
    )
    assert cli(write("a.textproto", text)).code == 1
    assert cli("a.textproto", "--thresholds", "file").code == 0


def test_a_terminal_gets_a_progress_bar_and_a_pipe_plain_lines(cli):
    write("a.textproto", GOOD)
    assert "\x1b" not in cli("a.textproto").out
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "a.textproto"], stdout=theirs, env={"TERM": "xterm"}, check=True)
    assert "] 0/1 abs/float32/4\r\x1b[K" in os.read(ours, 4096).decode()


def test_ctrl_c_keeps_the_finished_results(cli):
    with subprocess.Popen([PROGRAM, ROOT / "cases"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    report = read_report("optest-report.pb")
    assert process.returncode == 2 and report["cases"] and "complete" not in report


def test_the_trace_shows_pipes_overlapping_only_with_double_buffering(cli):
    write(
        "a.textproto", 'case { op: "exp" shape: "8x8192" tile: "1x8192" cores: 1 buffers: [1, 2] }'
    )
    cli("a.textproto", "--trace", "t.json", "--report", "traced.pb")
    events = json.loads(Path("t.json").read_text())["traceEvents"]

    def overlaps(pid):
        def spans(name):
            found = [e for e in events if e["pid"] == pid and e["name"] == name]
            return [(e["ts"], e["ts"] + e["dur"]) for e in found]

        assert len(spans("exp")) == 8
        return any(
            a < d - 0.002 and c < b - 0.002 for a, b in spans("exp") for c, d in spans("copy_in")
        )

    assert not overlaps(1) and overlaps(2)
    cli("a.textproto", "--report", "plain.pb")
    assert read_report("traced.pb")["cases"] == read_report("plain.pb")["cases"]


def test_a_users_own_chip(cli):
    write("small.textproto", 'base: "910b" vector_cores: 3 ub_kib: 8 l0c_kib: 8')
    assert cli(ROOT / "cases/smoke", "--backend", "npu:small.textproto", "--filter", "m*").code == 0
    write("lacking.textproto", 'base: "910b" lacks: "exp"')
    run = cli(ROOT / "cases/smoke", "--backend", "npu:lacking.textproto", "--filter", "exp/*")
    assert run.code == 1
    assert (
        "the lacking has no exp for float32 (core 0, tile at [0], ops/elementwise/expon" in run.out
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("chek --op exp", "did you mean 'check'?"),
        ("check --bakend npu", "did you mean '--backend'?"),
        ("check --backend kernels.py", "python:kernels.py"),
        ("check kernels.py", "python:kernels.py"),
        ("gate old.pb new.pb", "comes after --baseline"),
        ("list sofmax", "did you mean 'softmax'?"),
        ("open.textproto", "open.textproto:1: a block that starts here or below is never closed"),
        ("check --op exp --contract known.textproto", "did you mean 'softmax'?"),
    ],
)
def test_a_slip_is_answered_with_what_was_meant(cli, arguments, said):
    write("open.textproto", 'case { op: "exp" shape: "4"\n')
    write("known.textproto", 'known_failure { case: "sofmax/*" reason: "x" }')
    run = cli(*arguments.split())
    assert run.code == 2 and said in run.err


def test_a_case_that_is_written_twice_counts_both_its_calls(cli):
    cases = "".join(f'case {{ op: "exp" shape: "8" calls: {n} }}\n' for n in (1, 100))
    assert "101 calls" in cli(write("c.textproto", cases)).out


def test_a_range_of_more_elements_than_an_extent_holds_is_refused(cli):
    ends = f'attr: "start={-(2**63)}" attr: "stop={2**63 - 1}"'
    case = f'case {{ op: "arange" {ends} expect_error: "attribute" }}'
    assert cli(write("c.textproto", case)).totals == (1, 0, 0)
