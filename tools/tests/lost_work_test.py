"""A slip or one bad case costs no file, no report and no other case."""

import json
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, eventually, report_json, write

CASES = 'format_version: 1\ncase { op: "abs" shape: "4" }'


def test_nothing_is_written_over_a_file_of_another_kind(cli):
    files = {
        "p.textproto": CASES,
        "cases.json": '{"case": [{"op": "abs", "shape": "4"}]}',
        "table.csv": "case_name,operation\n",
        "model.pb": "\x08\x07\x12\x07pytorch",
        "README.md": "# Mine",
    }
    for name, text in files.items():
        write(name, text)
    assert cli("p.textproto", "--report", "r.pb").code == 0
    for command in [
        "p.textproto --report p.textproto",
        "p.textproto --report model.pb",
        "p.textproto --trace p.textproto",
        "p.textproto --trace cases.json",
        "merge r.pb --report p.textproto",
        "gate r.pb --update --baseline p.textproto",
        "report r.pb --json cases.json",
        "report r.pb --csv table.csv",
        "report r.pb --markdown README.md",
        "report r.pb --html p.textproto",
        "report r.pb --junit p.textproto",
    ]:
        run = cli(*command.split())
        assert run.code == 2 and "would be overwritten" in run.err, command
    assert {name: Path(name).read_text() for name in files} == files
    assert [path.name for path in Path().glob("*.pending")] == []


def test_a_file_of_the_same_kind_is_replaced(cli):
    write("p.textproto", CASES)
    formats = [f"--{kind}=out.{kind}" for kind in ("html", "markdown", "json", "csv", "junit")]
    for _ in range(2):
        for report in ("r.pb", "r.textproto"):
            assert cli("p.textproto", "--report", report, "--trace", "t.json").code == 0
        assert cli("report", "r.pb", *formats).code == 0
    Path("r.pb").write_bytes(Path("r.pb").read_bytes()[:-9])
    assert cli("p.textproto", "--report", "r.pb").code == 0


HANGS = """
import pathlib, time
def abs(x):
    if x.size == 2:
        pathlib.Path("hanging").touch()
        time.sleep(600)
    return x - 9
"""
RUN = ("a.textproto", "--backend", "python:k.py", "--report", "r.pb")


@pytest.fixture
def hanging_run(cli):
    """A run that has failed its first case, and hangs in its second."""
    write("k.py", HANGS)
    write("a.textproto", 'case { op: "abs" shape: ["1", "2"] }')
    with subprocess.Popen([PROGRAM, *RUN]) as process:
        eventually(Path("hanging").exists)
        yield process
        process.kill()


def test_a_second_run_towards_one_report_is_refused(cli, hanging_run):
    run = cli("a.textproto", "--report", "r.pb")
    assert run.code == 2 and "r.pb: another run is writing it" in run.err
    hanging_run.kill()
    hanging_run.wait()
    assert [case["status"] for case in report_json("r.pb")["cases"]] == ["FAILED"]
    assert cli("a.textproto", "--report", "r.pb").code == 0


def test_the_report_is_written_however_often_sigterm_comes(hanging_run):
    while hanging_run.poll() is None:
        hanging_run.send_signal(signal.SIGTERM)
    assert hanging_run.returncode == 1 and Path("r.pb").exists()


def test_the_worker_is_restarted_after_a_memory_error(python):
    source = """
        spoilt = []
        def neg(x):
            if x.size == 2: spoilt.append(1)
            if spoilt: raise MemoryError
            return -x"""
    assert python(source, 'op: "neg" shape: ["1", "2", "3"]').totals == (2, 1, 0)


def run_with_address_space(megabytes, *arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)

    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, preexec_fn=limit)


@pytest.mark.parametrize("who", ["program", "worker"])
def test_a_case_too_large_to_map_spoils_no_other(cli, monkeypatch, who):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    tight = """
import resource
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (40 << 20),) * 2)
"""
    write("k.py", "import numpy\ndef neg(x): return -x\n" + (tight if who == "worker" else ""))
    huge = "200000000" if who == "program" else "8000000"
    write("a.textproto", f'case {{ op: "neg" shape: ["1", "{huge}", "300000"] data: "1" }}')
    done = run_with_address_space(1500, *RUN, "--jobs", "1")
    statuses = [case["status"] for case in report_json("r.pb")["cases"]]
    assert statuses == ["PASSED", "INVALID", "PASSED"], done.stdout + done.stderr


def test_a_large_report_becomes_json_in_little_memory(cli):
    case = (
        'cases {{ name: "abs/float32/{}" status: PASSED checks: ["a", "b"] work {{ bytes: 1 }} '
        "accuracy {{ metrics {{ max_ulp: 1 }} worst {{ index: 1 }} "
        "sample {{ ulp_counts: [{}] }} }} }}\n"
    )
    lines = (case.format(i, ",".join("1" * 10)) for i in range(30_000))
    write("r.textproto", f"format_version: 1\n{''.join(lines)}errors: 'e' complete: true")
    command = ["time", "-f", "%M", PROGRAM, "report", "r.textproto", "--json", "r.json"]
    kilobytes = int(subprocess.run(command, capture_output=True, check=True).stderr)
    assert kilobytes < 100_000
    report = json.loads(Path("r.json").read_text())
    assert [case["name"] for case in report["cases"]] == [f"abs/float32/{i}" for i in range(30_000)]
    assert report["errors"] == ["e"] and report["complete"]


@pytest.mark.parametrize("command", ["p.textproto --list", "list", "--help"])
def test_output_that_cannot_be_written_is_an_error(cli, command):
    write("p.textproto", CASES)
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([PROGRAM, *command.split()], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"can't write to standard output" in done.stderr


def test_the_timeout_bounds_a_hang_at_import(python):
    run = python("import time; time.sleep(600)", 'op: "neg" shape: "1"', flags=["--timeout", 0.01])
    assert run.code == 2 and "gave no answer within 10.1 s" in run.err
