"""Paths with spaces and other scripts, under locales that do and don't know them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import PROGRAM, ROOT, report_json, write

FOLDER = Path("Größe (copy 2)/算子 it's")
LOCALES = {
    "UTF-8": {"LC_ALL": "C.UTF-8"},
    "POSIX": {"LC_ALL": "POSIX"},
    "not installed": {"LC_ALL": "xx_XX.ISO-8859-1"},
    "ASCII": {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
}


@pytest.fixture(params=LOCALES)
def cases(cli, request, monkeypatch):
    for name, value in LOCALES[request.param].items():
        monkeypatch.setenv(name, value)
    path = write(
        FOLDER / "用例 1.textproto",
        """case { name: "größe" op: "relu" input { file: ["é x.npy", "é: x.h5:组/é"] } }""",
    )
    np.save(FOLDER / "é x.npy", np.float32([1.5, -2]))
    with h5py.File(FOLDER / "é: x.h5", "w") as file:
        file["组/é"] = np.float32([-1, 2, 3])
    return path


def test_cases_contracts_reports_and_plugins(cli, cases):
    contract = write(FOLDER / "契约.textproto", 'limit { ulps: 1.5 reason: "größer" }')
    plugin = shutil.copy(ROOT / "build/plugins/libtutorial.so", FOLDER / "lib é.so")
    report = FOLDER / "报告 1.textproto"
    for backend in ("npu", f"plugin:{plugin}"):
        run = cli(FOLDER, "--contract", contract, "--report", report, "--backend", backend)
        assert (run.code, run.totals) == (0, (2, 0, 0)), run.err
        assert "PASS relu/float32/2/éx.npy/größe" in run.out
        assert "用例 1.textproto:1" in report.read_text()


def test_export_and_its_way_back(cli, cases):
    board = FOLDER / "板 1"
    assert cli("export", cases, "--to", board).code == 0
    for case in json.loads((board / "manifest.json").read_text())["cases"]:
        x = np.load(board / case["inputs"][0]["file"])
        np.save(board / case["output"]["file"], np.maximum(x, 0))
    assert cli(FOLDER, "--backend", f"files:{board}").totals == (2, 0, 0)


def test_python_kernels(cli, cases):
    kernels = write(FOLDER / "核 1.py", "def relu(x):\n    print('größe')\n    return x.clip(0)")
    run = cli(cases, "--backend", f"python:{kernels}")
    assert run.code == 0, run.out + run.err


def test_assert_correct(cases, monkeypatch):
    write(FOLDER / "a.textproto", 'limit { ulps: 0 reason: "größer" }')
    monkeypatch.setenv("TMPDIR", str(FOLDER.resolve()))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tools/python"))
    program = """if True:
        import sys, numpy, optest
        try:
            x = numpy.float32([2])
            optest.assert_correct("sqrt", [x], x, contract=sys.argv[1])
        except AssertionError as failure:
            print(ascii(str(failure)))"""
    done = subprocess.run(
        [sys.executable, "-c", program, FOLDER / "a.textproto"], capture_output=True, text=True
    )
    assert r"(gr\xf6\xdfer)" in done.stdout, done.stderr


def test_a_report_is_written_through_a_link(cli):
    write("a.textproto", 'case { op: "abs" shape: "4" }')
    Path("kept").mkdir()
    Path("link.pb").symlink_to("kept/real.pb")
    for seed in (1, 2):
        assert cli("a.textproto", "--seed", seed, "--report", "link.pb").code == 0
        assert Path("link.pb").is_symlink()
        assert report_json("kept/real.pb")["run"]["seed"] == str(seed)


def test_a_user_without_rights_in_its_folder_can_write_to_a_device(cli):
    # Root may write anywhere, so another user runs it, from a folder that all may read.
    user = {"user": 65534} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        cli(write("c.textproto", 'case { op: "neg" shape: "1" }'), "--report", f"{folder}/r.pb")
        command = [shutil.copy(PROGRAM, folder), "report", "r.pb", "--csv", "/dev/null"]
        done = subprocess.run(command, capture_output=True, cwd=folder, **user)
    assert done.returncode == 0, done.stderr
