"""No finished result is lost, however a run ends."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT, eventually, report_json, write

KERNELS = """
import os, time
import numpy as np
def abs(x):
    with open("log", "a") as log:
        print(x.size, file=log)
    while x.size == 3 and os.path.exists("hang"):
        time.sleep(600)
    return np.abs(x) if x.size != 2 else x - 9
"""
RUN = ("a.textproto", "--backend", "python:k.py", "--report", "r.pb")


def sizes_run():
    return set(Path("log").read_text().split()) if Path("log").exists() else set()


def stop_at_third_case(ending):
    write("k.py", KERNELS)
    write("a.textproto", 'case { op: "abs" shape: ["1", "2", "3", "4"] }')
    write("log", "")
    write("hang", "")
    with subprocess.Popen([PROGRAM, *RUN]) as process:
        eventually(lambda: "3" in sizes_run())
        process.send_signal(ending)
    Path("hang").unlink()
    Path("log").unlink()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resume_runs_only_the_rest(cli, ending):
    stop_at_third_case(ending)
    report = report_json("r.pb")
    assert [case["status"] for case in report["cases"]] == ["PASSED", "FAILED"]
    assert report["complete"] is False
    assert "stopped after 2 of 4 cases" in cli("report", "r.pb").out

    run = cli(*RUN, "--resume")
    assert (run.code, run.totals) == (1, (3, 1, 0)) and "FAIL abs/float32/2" in run.out
    assert sizes_run() == {"3", "4"}
    assert report_json("r.pb")["complete"] and not Path("r.pb.journal").exists()


def test_a_killed_run_neither_destroys_an_earlier_report_nor_passes_for_it(cli):
    cli(ROOT / "cases/smoke", "--report", "r.pb")
    earlier = Path("r.pb").read_bytes()
    Path("base.pb").write_bytes(earlier)
    stop_at_third_case(signal.SIGKILL)
    assert Path("r.pb").read_bytes() == earlier
    run = cli("gate", "--baseline", "base.pb", "r.pb")
    assert run.code == 2 and "incomplete, with 2 results in r.pb.journal" in run.err


def test_resume_never_mixes_two_runs(cli):
    stop_at_third_case(signal.SIGKILL)
    for flags in (
        ["--seed", 1],
        ["--filter", "*/4"],
        ["--perf"],
        ["--shard", "0/2"],
        ["--timeout", 9],
        ["--device", 1],
    ):
        run = cli(*RUN, "--resume", *flags)
        assert run.code == 2 and "is from another run" in run.err
    assert len(report_json("r.pb")["cases"]) == 2

    write("k.py", KERNELS.replace("!= 2", "!= 0"))
    run = cli(*RUN, "--resume")
    assert run.totals == (4, 0, 0) and "every case runs again" in run.err


def test_resume_starts_afresh_with_nothing_begun_or_nothing_left(cli):
    write("k.py", KERNELS)
    write("a.textproto", 'case { op: "abs" shape: "1" }')
    assert cli(*RUN, "--resume").totals == (1, 0, 0)
    Path("log").unlink()
    assert cli(*RUN, "--resume").totals == (1, 0, 0) and sizes_run() == {"1"}


def test_the_report_has_what_a_command_concluded_after_the_journal(cli):
    write("k.py", "import numpy as np\ndef abs(x): return np.abs(x) + (x.size > 64)")
    check = ["check", "--dtype", "float32", "--backend", "python:k.py", "--report", "r.pb"]
    for flags in ([], ["--resume"]):
        assert cli(*check, *flags).code == 1
        assert any("failures/abs-" in case["replay"] for case in report_json("r.pb")["cases"])


@pytest.mark.parametrize("room", [0, 5000])
def test_a_full_disk_costs_no_earlier_report_and_no_written_result(cli, room):
    arguments = [ROOT / "cases/smoke", "--report", "r.pb"]
    totals = cli(*arguments).totals
    earlier, whole = Path("r.pb").read_bytes(), report_json("r.pb")["cases"]
    done = subprocess.run(
        [PROGRAM, *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 2 and "can't write r.pb: File too large" in done.stderr
    assert done.stdout.count("PASS") == totals[0] and Path("r.pb").read_bytes() == earlier
    if room > 0:
        kept = report_json("r.pb")
        assert not kept["complete"] and kept["cases"] == whole[: max(len(kept["cases"]), 3)]
    assert cli(*arguments, "--resume").totals == totals
    assert report_json("r.pb")["cases"] == whole
    assert [path.name for path in Path().iterdir()] == ["r.pb"]
