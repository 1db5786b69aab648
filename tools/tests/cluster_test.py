"""Shards and merge. tools/cluster/slurm_check.sh does the same under a real Slurm."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT, report_json, write

SMOKE = ROOT / "cases/smoke"
FAILING = 'case { op: "sqrt" input { values: 4 } output { values: 3 } }\n'


def test_the_manuals_mpirun_gives_what_one_run_gives(cli, monkeypatch):
    # A shard that fails must not take the others down with it.
    shutil.copytree(SMOKE, "cases")
    write("cases/failing.textproto", FAILING)
    whole = cli("cases", "--report", "whole.pb")
    command = re.findall(r"^mpirun .*", (ROOT / "docs/clusters.md").read_text(), re.MULTILINE)[0]
    for name in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("PATH", str(PROGRAM.parent), prepend=":")
    mpirun, *arguments = shlex.split(command)
    local = ["--oversubscribe", "--mca", "plm", "isolated"]
    subprocess.run([mpirun, *local, *arguments], check=False, timeout=600)
    shards = sorted(Path().glob("run.shard-*"))
    assert [path.name for path in shards] == [f"run.shard-{i}-of-4.pb" for i in range(4)]
    merged = cli("merge", *shards, "--report", "run.pb")
    assert (merged.code, merged.totals) == (whole.code, whole.totals) and merged.totals[1] == 1
    assert report_json("run.pb")["cases"] == report_json("whole.pb")["cases"]


def test_shards_split_by_cost_and_not_by_count(cli):
    write("a.textproto", 'case { op: "abs" shape: ["1", "2", "3", "9999x9999", "4", "5"] }')
    parts = [cli("a.textproto", "--shard", f"{i}/2", "--list").out.split() for i in (0, 1)]
    assert parts == [["abs/float32/9999x9999"], [f"abs/float32/{n}" for n in range(1, 6)]]


def test_shards_without_cases_still_merge(cli):
    write("a.textproto", 'case { op: "abs" shape: "1" }')
    assert cli("a.textproto", "--shard", "0/2").code == 0
    assert "more shards than cases" in cli("a.textproto", "--shard", "1/2").err
    run = cli("merge", *Path().glob("optest-report.shard-*-of-2.pb"), "--report", "r.textproto")
    assert (run.code, run.totals) == (0, (1, 0, 0))


@pytest.mark.parametrize(
    ("last", "said"),
    [
        (None, "1 of the 3 shards is missing: 2"),
        (["--shard", "1/3"], "shard 1/3 is given twice: s1.pb and s2.pb"),
        (["--shard", "2/4"], "among 3 shards and the other among 4"),
        ([], "among 3 shards and the other among 1"),
        (["--shard", "2/3", "--seed", 1], "the seed is 0 in one and 1"),
        (["--shard", "2/3", "--backend", "npu:950"], "chip"),
        (["--shard", "2/3", "--filter", "a*"], "the selection is"),
        (["--shard", "2/3", "--max-elements", 99], "--max-elements 99"),
    ],
)
def test_merge_refuses_what_is_not_one_run(cli, last, said):
    for index in (0, 1):
        cli(SMOKE, "--shard", f"{index}/3", "--report", f"s{index}.pb")
    if last is not None:
        cli(SMOKE, *last, "--report", "s2.pb")
    run = cli("merge", *sorted(Path().glob("s?.pb")), "--report", "r.pb")
    assert run.code == 2 and said in run.err and not Path("r.pb").exists()


def test_merge_refuses_an_unfinished_shard_and_a_changed_case_file(cli):
    cases = (
        'case { op: "sqrt" input { values: 4 } output { values: 2 } }\n'
        + "case { op: 'abs' shape: '1' }"
    )
    cli(write("a.textproto", cases), "--shard", "0/2", "--report", "s0.pb")
    cli("a.textproto", "--shard", "1/2", "--report", "s1.textproto")
    write("s1.textproto", Path("s1.textproto").read_text().replace("complete: true", ""))
    assert "--resume" in cli("merge", "s0.pb", "s1.textproto", "--report", "r.pb").err
    cli(write("a.textproto", cases.replace("2", "3")), "--shard", "1/2", "--report", "s1.pb")
    assert "files differ" in cli("merge", "s0.pb", "s1.pb", "--report", "r.pb").err


@pytest.mark.parametrize("shard", ["2/2", "1/0", "-1/2", "1", "a/b", "1/2/3"])
def test_a_bad_shard_is_named(cli, shard):
    run = cli(SMOKE, f"--shard={shard}")
    assert run.code == 2 and "--shard" in run.err


def test_generated_cases_shard_too(cli):
    check = ["check", "--op", "abs", "--dtype", "float16"]
    whole = cli(*check, "--report", "whole.pb")
    for index in (0, 1):
        assert cli(*check, "--shard", f"{index}/2", "--report", f"s{index}.pb").code == 0
    assert cli("merge", "s1.pb", "s0.pb", "--report", "r.pb").totals == whole.totals
    assert report_json("r.pb")["cases"] == report_json("whole.pb")["cases"]
