"""The operators of today's models: the listed roundings pass `check`, and each fault fails it."""

import pytest
from conftest import ROOT, report_json

KERNELS = f"python:{ROOT}/tools/tests/data/model_kernels.py"
PLAIN = ("--exclude-tag", "crossed", "--repeats", "1", "--budget", "0")
LAYERS = """attention paged_attention rope swiglu geglu group_norm quantize mx_quantize
scaled_matmul grouped_matmul sort moe_gate index_add index_put cross_entropy conv2d max_pool2d
avg_pool2d cumprod softmax_backward rms_norm_backward layer_norm_backward tril triu"""


@pytest.fixture
def failures(cli, monkeypatch):
    def run(op, variant, dtype="float16", only=None):
        monkeypatch.setenv("VARIANT", variant)
        flags = [*PLAIN, *(["--filter", f"*/{only}*"] if only else [])]
        done = cli("check", "--backend", KERNELS, "--op", op, "--dtype", dtype, *flags)
        assert done.code in (0, 1), done.out + done.err
        assert only or sum(done.totals[:2]) > 10, done.out
        cases = report_json("optest-report.pb")["cases"]
        return [case for case in cases if case["status"] == "FAILED"]

    return run


@pytest.mark.parametrize(
    ("backend", "dtype"),
    [
        ("npu", "float32"),
        ("npu:950", "bfloat16"),
        ("npu:mini", "float16"),
        ("torch:cpu", "float32"),
    ],
)
def test_the_model_and_pytorch_pass(cli, backend, dtype):
    names = [op for op in LAYERS.split() if (op, dtype) != ("scaled_matmul", "float32")]
    flags = [word for op in names for word in ("--op", op)]
    run = cli("check", "--backend", backend, "--dtype", dtype, *flags, *PLAIN)
    assert run.code == 0 and run.totals[0] > 1000, run.out + run.err


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    ("op", "variant"),
    [
        *(
            ("attention", v)
            for v in ("shares", "normalised_shares", "scaled_factors", "split", "all")
        ),
        ("paged_attention", "shares"),
        ("rope", "products"),
        ("swiglu", "activation"),
        ("quantize", "reciprocal"),
        *((op, "") for op in ("mx_quantize", "moe_gate", "index_add", "grouped_matmul")),
    ],
)
def test_a_listed_rounding_passes(failures, op, variant, dtype):
    assert [case["name"] for case in failures(op, variant, dtype)] == []


@pytest.mark.parametrize(
    ("op", "fault", "shown_by"),
    [
        ("attention", "narrow_scores", "shifted"),
        ("attention", "narrow_accumulator", "flat"),
        ("attention", "no_shift", "shifted"),
        ("attention", "masked_row_is_nan", "hidden_rows"),
        ("attention", "key_head", "ragged"),
        ("attention", "no_cap_with_mask", "softcap"),
        ("attention", "always_top_left", "causal"),
        ("attention", "short_window", "window"),
        ("attention", "base_2", "round"),
        ("paged_attention", "dead_slots", "dead_slots"),
        ("paged_attention", "full_page_lost", "page_edges"),
        ("rope", "narrow_positions", "far_positions"),
        ("rope", "no_pass_through", "partial"),
        ("swiglu", "narrow_denominator", "round"),
        ("quantize", "ties_up", "midpoints"),
        ("quantize", "shift_first", "midpoints"),
        ("mx_quantize", "nearest_scale", "steps"),
        ("mx_quantize", "no_saturation", "steps"),
        ("moe_gate", "narrow_ranking", "close"),
        ("moe_gate", "always_renormalizes", "renormalize=false"),
        ("index_add", "last_wins", "repeats"),
        ("index_add", "narrow_sum", "one_sign"),
        ("grouped_matmul", "skips_empty", "empty_groups"),
    ],
)
def test_a_fault_fails_the_case_that_is_made_for_it(failures, op, fault, shown_by):
    names = [case["name"] for case in failures(op, fault, only=shown_by)]
    assert any(shown_by in name.split("/") for name in names), names
