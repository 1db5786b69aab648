"""Files and a plugin of version 1 keep working, and those of a later version are refused."""

import shutil

import h5py
import pytest
from conftest import ROOT, read_report, write

FROZEN = ROOT / "tools/tests/data/version1"
CASES = [FROZEN / "cases.textproto", FROZEN / "cases.json"]


def results(report):
    return [(case["name"], case["status"]) for case in read_report(report)["cases"]]


def test_cases_keep_their_names_and_verdicts_under_the_contract(cli):
    run = cli(*CASES, "--contract", FROZEN / "contract.textproto")
    assert (run.code, run.totals) == (0, (15, 0, 2)), run.out + run.err
    assert results("optest-report.pb") == results(FROZEN / "report.pb")
    # A gate holds two reports' digests against each other.
    (now,), (then,) = (
        read_report(path)["run"] for path in ("optest-report.pb", FROZEN / "report.pb")
    )
    assert now["contract_digest"] == then["contract_digest"]


@pytest.mark.parametrize(
    ("chip", "digest"),
    [("910b", "245254e5e6ca32b6"), ("950", "125c287f6875d90b"), ("mini", "03756f1a4e002c74")],
)
def test_a_built_in_chip_keeps_the_digest_that_stored_baselines_hold(cli, chip, digest):
    cli(CASES[1], "--backend", f"npu:{chip}")
    assert read_report("optest-report.pb")["run"][0]["chip_digest"] == [digest]


def test_the_chip(cli):
    run = cli(FROZEN, "--backend", f"npu:{FROZEN}/chip.textproto")
    assert (run.totals, run.err) == ((16, 1, 0), "")
    assert "FAIL abs/float32/1/values(-1)/wrong" in run.out


def test_a_plugin_built_on_the_frozen_header(cli, version_1_plugin):
    cases = """case { op: "sum" shape: "5x33" attr: "axis=0" layout: ["dense", "reversed"] }
               case { op: "sum" shape: "5x33" attr: "axis=none" view: "5x16" tile: "2x8"
                      cores: 3 split_k: 4 }
               case { op: "cast" shape: "3" attr: "to=float16" }
               case { op: "rms_norm" shape: "3" attr: "eps=0.125" }"""
    run = cli(write("a.textproto", cases), "--backend", f"plugin:{version_1_plugin}", "--device", 6)
    assert run.totals == (2, 1, 2), run.out + run.err
    assert "view 16 of 2, tile 8 of 2, 3 cores, 4 parts, device 6" in run.out
    assert "to float16, of 16 bits" in run.out and "eps 0.125, 2 inputs, weight absent" in run.out
    assert read_report("optest-report.pb")["cases"][0]["device_seconds"] == ["0.25"]


@pytest.mark.parametrize(
    ("name", "text", "flag"),
    [
        ("new.textproto", "case { op: NOVELTY }\nformat_version: 2", None),
        ("new.json", '{"case": [{"shape": [[2]]}], "formatVersion": "2"}', None),
        ("new.textproto", 'format_version: 2 limit { novelty: 1 reason: "r" }', "--contract="),
        ("new.textproto", 'format_version: 2 base: "mini" novelty { }', "--backend=npu:"),
    ],
)
def test_a_later_version_is_refused_by_name_whatever_else_it_holds(cli, name, text, flag):
    write(name, text)
    run = cli(CASES[1], flag + name) if flag else cli(name)
    assert run.code == 2 and f"error: {name}:" in run.err
    assert "version 2 is from a later release; this one reads up to 1" in run.err
    assert "novelty" not in run.err.lower()


def test_a_later_golden_is_refused_by_name(cli):
    with h5py.File(shutil.copy(FROZEN / "golden.h5", "new.h5"), "r+") as file:
        file.attrs["format_version"] = "2"
    run = cli(write("a.textproto", 'case { golden: "new.h5" }'))
    assert run.code == 2 and "new.h5: format version 2 is from a later release" in run.err
