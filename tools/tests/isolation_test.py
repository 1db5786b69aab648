"""A kernel's accident costs one case, and no worker outlives a run."""

import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import PROGRAM, eventually, write


@pytest.mark.parametrize(
    ("accident", "said"),
    [
        ("ctypes.string_at(0)", "died of SIGSEGV"),
        ("os.abort()", "died of SIGABRT"),
        ("os._exit(3)", "exited with code 3"),
        ("sys.exit(0)", "SystemExit"),
        ("time.sleep(60)", "no answer within 2 s"),
        ("np.ones(2**50)", "MemoryError"),
        ("os.kill(os.getpid(), 9)", "as happens when memory runs out"),
        ("os.write(3, b'nonsense\\n')", "unreadable reply"),
    ],
)
def test_an_accident_fails_that_case_alone(python, accident, said):
    source = f"""
        import ctypes, os, sys, time
        def abs(x):
            if x.size == 2: {accident}
            return np.abs(x)
    """
    run = python(source, 'op: "abs" shape: ["1", "2", "3"]', flags=["--timeout", 2])
    assert (run.code, run.totals) == (1, (2, 1, 0))
    assert said in run.out


def test_printing_never_fails_and_is_cut_short(python):
    source = """
        def abs(x):
            print("first \\x1b[2J", "x" * 3_000_000, "last")
            return np.abs(x) if x.size == 1 else -np.abs(x)
    """
    run = python(source, 'op: "abs" shape: ["1", "2"]')
    assert run.totals == (1, 1, 0)
    assert "first \\x1b[2J" in run.out and "last" in run.out and len(run.out) < 4000


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_child_or_shared_segment_outlives_the_run(cli, ending):
    source = """
        import os, subprocess, time
        def abs(x):
            child = subprocess.Popen(["sleep", "600"])
            open("pid", "w").write(f"{os.getpid()} {child.pid}")
            time.sleep(600)
    """
    write("k.py", textwrap.dedent(source))
    write("a.textproto", 'case { op: "abs" shape: "1" }')
    command = [PROGRAM, "a.textproto", "--backend", "python:k.py", "--python", sys.executable]
    with subprocess.Popen(command) as process:
        eventually(lambda: Path("pid").exists() and Path("pid").read_text())
        worker, child = Path("pid").read_text().split()
        # Memory without a name goes with the last process that holds it.
        assert "/memfd:optest-tensors" in Path(f"/proc/{worker}/maps").read_text()
        process.send_signal(ending)
    assert process.returncode != 0
    eventually(lambda: not is_running(worker) and not is_running(child))
