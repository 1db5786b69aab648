"""The gate, on real runs and on baselines that are edited as a reviewer might."""

import re
from pathlib import Path

import pytest
from conftest import ROOT, write

CASES = 'case { op: ["exp", "abs"] shape: "999" }\n'


@pytest.fixture
def gate(cli):
    """Gates a run with these flags against the baseline of a plain run."""
    cli(write("a.textproto", CASES), "--report", "r.pb")
    assert cli("gate", "--baseline", "base.textproto", "r.pb", "--update").code == 0

    def run(*flags, gate_flags=()):
        cli("a.textproto", "--report", "r.pb", *flags)
        return cli("gate", "--baseline", "base.textproto", "r.pb", *gate_flags)

    return run


def edit(pattern, replacement):
    text, count = re.subn(pattern, replacement, Path("base.textproto").read_text())
    assert count > 0
    write("base.textproto", text)


def scale_cycles(factor):
    edit(r"cycles: (\d+)", lambda match: f"cycles: {round(int(match[1]) * factor)}")


def test_a_text_baseline_has_a_line_for_each_case_and_passes_its_own_run(gate):
    lines = Path("base.textproto").read_text().splitlines()
    assert [line.split('"')[1] for line in lines if line.startswith("cases")] == [
        "abs/float32/999",
        "exp/float32/999",
    ]
    assert len(lines) == 6
    run = gate()
    assert run.code == 0
    assert run.out.startswith("0 regressions, 0 inconclusive, 0 improvements, 0 new, in 2 cases")


@pytest.mark.parametrize(
    ("factor", "code", "said"),
    [
        (1 / 1.03, 1, "Regressions (2)"),
        (1 / 1.015, 0, "0 improvements"),
        (1.1, 0, "Improvements (2)"),
    ],
)
def test_modelled_cycles_have_two_percent(gate, factor, code, said):
    scale_cycles(factor)
    before = Path("base.textproto").read_text()
    run = gate()
    assert run.code == code and said in run.out
    assert code == 0 or re.search(r"modelled cycles: \d+ -> \d+, \+3.0%; margin 2%", run.out)
    assert Path("base.textproto").read_text() == before


def test_limits_are_set_for_each_operator(gate):
    scale_cycles(1 / 1.05)
    write("l.textproto", 'limit { cycles_percent: 1 }\nlimit { op: "e*" cycles_percent: 10 }')
    run = gate(gate_flags=["--limits", "l.textproto"])
    assert run.code == 1 and "abs/" in run.out and "margin 1%" in run.out and "exp/" not in run.out
    for text, said in [
        ('limit { op: "exq" }', "l.textproto:1: op: unknown operator 'exq'; did you mean 'exp'?"),
        ("\nlimit { time_percent: nan }", "l.textproto:2: time_percent: must be at least 0"),
        ("limit { cycle_percent: 1 }", "did you mean 'cycles_percent'?"),
    ]:
        run = gate(gate_flags=["--limits", write("l.textproto", text)])
        assert run.code == 2 and said in run.err


def test_a_case_that_is_gone_skipped_or_newly_failing_is_a_regression(gate):
    for flags, said in [
        (["--filter", "abs/*"], "exp/float32/999\n    status: passed -> gone"),
        (["--max-elements", 9], "passed -> skipped: holds a tensor"),
    ]:
        run = gate(*flags)
        assert run.code == 1 and said in run.out
    write("a.textproto", CASES + 'case { op: "neg" shape: "1" }')
    assert gate().code == 0 and "New cases (1)" in gate().out
    write("a.textproto", CASES + 'case { op: "sqrt" input { values: 4 } output { values: 3 } }')
    assert gate().code == 1 and "new, and failed" in gate().out
    assert gate(gate_flags=["--update"]).code == 0
    assert gate().code == 0


def test_accuracy_may_not_get_clearly_worse_inside_its_limit(cli, python):
    def run(ulps, report):
        source = f"""
            def exp(x):
                y = np.exp(x.astype(float)).astype(x.dtype)
                return (y.view(np.int32) + {ulps}).view(x.dtype)
        """
        return python(source, 'op: "exp" shape: "999"', flags=["--report", report]).code

    assert (run(0, "good.pb"), run(2, "worse.pb"), run(9, "wrong.pb")) == (0, 0, 1)
    worse = cli("gate", "--baseline", "good.pb", "worse.pb")
    assert worse.code == 1 and re.search(r"max 0\.(5|49\d) -> 2\.5 ULP", worse.out)
    assert "17% -> 83% of the limit" in worse.out
    better = cli("gate", "--baseline", "worse.pb", "good.pb")
    assert better.code == 0 and "Improvements (1)" in better.out
    assert "passed -> failed" in cli("gate", "--baseline", "good.pb", "wrong.pb").out
    limits = write("l.textproto", "limit { accuracy_factor: 6 }")
    assert cli("gate", "--baseline", "good.pb", "worse.pb", "--limits", limits).code == 0


LIBRARY = """
import numpy as np
def neg(x): return -x + (x.size == 7)
def exp(x):
    y = np.exp(x.astype(float)).astype(x.dtype)
    return (y.view(np.int32) + (9 if x.size == 5 else 0)).view(x.dtype)
"""


def test_a_large_baseline_is_small_and_still_knows_each_case(cli):
    def gate(old="", new="", lengths=range(1, 1101), flags=()):
        shapes = ", ".join(f'"{n}"' for n in lengths)
        write("a.textproto", f'case {{ op: ["exp", "neg"] shape: [{shapes}] }}')
        write("k.py", LIBRARY.replace(old, new))
        cli("a.textproto", "--backend", "python:k.py", "--report", "r.pb", "--repeats", 1)
        return cli("gate", "--baseline", "base.textproto", "r.pb", *flags)

    assert gate(flags=["--update"]).code == 0
    assert Path("base.textproto").stat().st_size < 1000
    assert gate().out.startswith("0 regressions, 0 inconclusive, 0 improvements, 0 new, in 2200")
    for change, said in [
        (("== 7", "== 8"), "neg/float32/8\n    status: passed -> failed"),
        (("9 if", "999999 if"), "exp/float32/5\n    severity: imprecise -> wrong"),
        (("else 0", "else 2"), "exp/float32\n    accuracy: the worst case: max 0.5 -> 2.5 ULP"),
        (("", "", range(2, 1102)), "neg/float32\n    status: other cases than before"),
    ]:
        run = gate(*change)
        assert run.code == 1 and said in run.out, run.out
    assert gate(lengths=range(1, 1102)).code == 0
    assert "is a baseline" in cli("gate", "--baseline", "b.pb", "base.textproto", "--update").err


def test_the_last_bits_of_a_reference_and_a_tighter_limit_change_nothing(gate):
    trace = "accuracy { metrics { max_ulp: 1e-9 mean_ulp: 1e-12 limit_used: 1e-9 } } "
    edit(r'(?<=abs/float32/999" status: PASSED )', trace)
    edit(r"limit_used: 0\.\d+", "limit_used: 0.01")
    assert gate().out.startswith("0 regressions, 0 inconclusive, 0 improvements")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--seed", 1], "the seed is 0 in one and 1 in the other"),
        (["--contract", "ieee"], "the contract is default in one and ieee"),
        (["--backend", "npu:950"], "the modelled chip is 910b"),
        (["--backend", "npu:910b.textproto"], "the modelled chip is 910b (digest"),
        (["--backend", "python:k.py"], "and none in the other"),
        (["--thresholds", "classic"], "--thresholds method"),
        (["--shard", "0/2"], "merge the shards first"),
        (["broken.textproto"], "broken.textproto:1"),
    ],
)
def test_runs_that_cant_be_compared_are_refused(gate, flags, said):
    write("910b.textproto", 'base: "910b" name: "910b" vector_cores: 3')
    write("k.py", "from numpy import abs, exp")
    write("broken.textproto", "case {")
    run = gate(*flags)
    assert run.code == 2 and said in run.err


@pytest.mark.parametrize("suffix", [".pb", ".textproto"])
def test_a_missing_cut_or_foreign_file_never_passes(cli, suffix):
    cli(write("a.textproto", CASES), "--report", "r" + suffix)
    good, bad = "r" + suffix, Path("bad" + suffix)
    whole = Path(good).read_bytes()
    assert "No such file" in cli("gate", "--baseline", bad, good).err
    assert "No such file" in cli("gate", "--baseline", good, bad).err
    cuts = [whole[:size] for size in range(0, len(whole) - 1, len(whole) // 12)]
    for data in [*cuts, whole[:-2], CASES.encode(), b"\xff" * 99, b"cases {" * 9999]:
        bad.write_bytes(data)
        for order in ((bad, good), (good, bad)):
            run = cli("gate", "--baseline", *order)
            assert run.code == 2 and str(bad) in run.err


def test_later_fields_are_passed_over_and_later_versions_refused(cli, gate):
    edit("status: PASSED", "status: PASSED novelty { depth: 3 }")
    assert gate().code == 0
    binary = Path("r.pb").read_bytes()
    Path("r.pb").write_bytes(binary + b"\xf8\x07\x01")  # field 127, a number
    assert cli("gate", "--baseline", "base.textproto", "r.pb").code == 0
    Path("later.pb").write_bytes(b"\x08\x07" + b"\xff" * 9)
    assert "later.pb: format version 7 is from a later release" in cli("report", "later.pb").err
    edit("format_version: 1", "format_version: 2 status: <>> ")
    assert "base.textproto: format version 2 is from a later release" in gate().err


def test_protobufs_limits_of_size_and_depth_are_named(cli):
    with Path("huge.pb").open("wb") as sparse:
        sparse.truncate(2**31)
    assert "no more than 2 GiB" in cli("report", "huge.pb").err
    write("deep.textproto", "format_version: 1 " + "novelty { " * 100_000)
    Path("deep.pb").write_bytes(b"\x08\x01" + b"\xfb\x07" * 100_000)
    for name in ("deep.textproto", "deep.pb"):
        run = cli("report", name)
        assert run.code == 2 and "damaged" in run.err


def test_update_replaces_only_a_report_and_only_with_a_sound_one(cli, gate):
    before = Path("base.textproto").read_text()
    run = gate(write("broken.textproto", "case {"), gate_flags=["--update"])
    assert run.code == 2 and Path("base.textproto").read_text() == before
    gate("--seed", 5)
    assert cli("gate", "--baseline", "a.textproto", "r.pb", "--update").code == 2
    assert Path("a.textproto").read_text() == CASES
    assert gate("--seed", 5, gate_flags=["--update"]).code == 0
    assert gate("--seed", 5).code == 0


def test_the_manuals_limits_file_loads(gate):
    text = re.findall(
        r"```textproto\n(limit.*?)```", (ROOT / "docs/gate.md").read_text(), re.DOTALL
    )
    assert gate(gate_flags=["--limits", write("l.textproto", text[0])]).code == 0
