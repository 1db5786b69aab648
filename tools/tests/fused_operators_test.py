"""dynamic_quantize, topk and cache_write: right kernels pass `check`, and a broken one fails in
the output that is broken."""

import pytest
from conftest import ROOT, report_json, write

KERNELS = f"python:{ROOT}/tools/tests/data/fused_kernels.py"
OPERATORS = ("dynamic_quantize", "topk", "cache_write")
ALL = [word for op in OPERATORS for word in ("--op", op)]
PLAIN = ("--exclude-tag", "crossed", "--repeats", "1", "--budget", "0")
SMALL = ("--max-elements", "20000")


@pytest.fixture
def check(cli, monkeypatch):
    """Returns the failing cases of that variant of an operator's NumPy kernel."""

    def run(op, variant, *flags):
        monkeypatch.setenv("VARIANT", variant)
        done = cli("check", "--backend", KERNELS, "--op", op, "--dtype", "float32", *PLAIN, *flags)
        assert done.code in (0, 1), done.out + done.err
        assert done.totals[0] + done.totals[1] > 0
        cases = report_json("optest-report.pb")["cases"]
        return [case for case in cases if case["status"] == "FAILED"]

    return run


@pytest.mark.parametrize(
    ("backend", "dtype"),
    [
        ("npu", "float32"),
        ("npu:950", "bfloat16"),
        ("npu:mini", "float16"),
        ("torch:cpu", "bfloat16"),
        (KERNELS, "float16"),
    ],
    ids=["910b", "950", "mini", "torch", "numpy"],
)
def test_right_kernels_pass(cli, backend, dtype):
    run = cli("check", "--backend", backend, *ALL, "--dtype", dtype, *PLAIN, *SMALL)
    assert run.code == 0, run.out + run.err
    assert all(f"PASS {op}/{dtype}" in run.out for op in OPERATORS)


@pytest.mark.parametrize(
    "formula", ["times_reciprocal", "times_inverse_scale", "normalised_first", "zero_gives_one"]
)
def test_every_usual_formula_for_the_codes_passes(check, formula):
    assert check("dynamic_quantize", formula, *SMALL) == []


@pytest.mark.parametrize(
    ("op", "fault", "output", "label"),
    [
        ("dynamic_quantize", "truncates", "output", "round"),
        ("dynamic_quantize", "ties_away", "output", "midpoints"),
        ("dynamic_quantize", "float16_quotient", "output", "round"),
        ("dynamic_quantize", "divides_by_zero", "output", "zero_blocks"),
        ("dynamic_quantize", "one_past_greatest", "scale", "round"),
        ("dynamic_quantize", "signed_maximum", "scale", "negative"),
        ("dynamic_quantize", "first_tile_only", "scale", "far_end"),
        ("topk", "float16_values", "values", "round"),
        ("topk", "loses_the_tail", "values", "far_end"),
        ("topk", "looks_up_each_value", "indices", "ties"),
        ("topk", "index_within_tile", "indices", "round"),
    ],
)
def test_a_fault_fails_in_its_own_output_alone(check, op, fault, output, label):
    failed = check(op, fault, *SMALL)
    assert any(label in case["name"] for case in failed)
    for case in failed:
        assert case["output"] == output
        assert [one["name"] for one in case["outputs"] if not one["passed"]] == [output]


@pytest.mark.parametrize(
    ("fault", "only_in", "flags"),
    [
        ("minus_one_wraps", "skipped", SMALL),
        ("narrow_slots", "far_slots", ("--filter", "*far_slots*")),
        ("clears_the_page", "", SMALL),
        ("next_slot_too", "", SMALL),
    ],
)
def test_the_whole_cache_is_judged(check, fault, only_in, flags):
    failed = check("cache_write", fault, *flags)
    assert failed
    for case in failed:
        assert only_in in case["name"]
        assert "cache" in case["message"]


def test_a_contract_can_name_the_order_of_ties(check, cli):
    write("first.textproto", 'device { op: "topk" sort_ties: "first" reason: "it is stable" }')
    flags = ("--contract", "first.textproto", "--filter", "*ties*", *SMALL)
    assert check("topk", "first_of_equals", *flags) == []
    assert {case["output"] for case in check("topk", "", *flags)} == {"indices"}
    assert cli("check", "--op", "topk", "--dtype", "float32", *flags).code == 0
