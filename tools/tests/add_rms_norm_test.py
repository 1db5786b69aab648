"""Right kernels of add_rms_norm pass `check`, and a broken one fails in the broken output."""

import pytest
from conftest import report_json, write

KERNEL = """
import os
import numpy as np

VARIANT = os.environ["VARIANT"].split()
np.seterr(all="ignore")

def add_rms_norm(x, residual, weight, eps):
    def stored(value, *variants):
        narrow = set(variants) & set(VARIANT)
        return value.astype(x.dtype).astype(np.float32) if narrow else value

    total = x.astype(np.float32) + residual.astype(np.float32)
    measured = stored(total, "stored_sum", "variance_of_stored_sum")
    if "variance_of_x" in VARIANT:
        measured = x.astype(np.float32)
    variance = stored(measured * measured, "narrow_squares").mean(-1, keepdims=True)
    if "fixed_eps" in VARIANT:
        eps = 1e-6
    if "width_5120" in VARIANT and x.shape[-1] == 5120:
        variance = variance * np.float32(5120 / 8192)
    scale = stored(1 / np.sqrt(variance + np.float32(eps)), "stored_scale")
    output = stored(stored(total, "stored_sum") * scale, "stored_unit") * weight.astype(np.float32)
    if "sum_is_the_residual" in VARIANT:
        total = residual
    if "sum_saturates" in VARIANT:
        total = np.clip(total, -65504, 65504)
    if "sum_without_a_tail" in VARIANT:
        total = np.where(np.arange(x.shape[-1]) < x.shape[-1] // 8 * 8, total, residual)
    return output.astype(x.dtype), total.astype(x.dtype)
"""
QUICK = ("--op", "add_rms_norm", "--exclude-tag", "crossed", "--repeats", 1, "--budget", 0)
SMALL = ("--max-elements", 20000)


@pytest.fixture
def failures(cli, monkeypatch):
    def run(variant, dtype):
        monkeypatch.setenv("VARIANT", variant)
        backend = f"python:{write('kernels.py', KERNEL)}"
        done = cli("check", "--backend", backend, "--dtype", dtype, *QUICK, *SMALL)
        assert done.code in (0, 1) and done.totals[0] > 0, done.out + done.err
        cases = report_json("optest-report.pb")["cases"]
        return [case for case in cases if case["status"] == "FAILED"]

    return run


@pytest.mark.parametrize(
    ("backend", "dtype", "flags"),
    [
        ("npu", "float32", ()),
        ("npu:950", "bfloat16", ()),
        ("npu:mini", "float16", ()),
        ("torch:cpu", "bfloat16", SMALL),
    ],
)
def test_the_model_and_pytorch_pass(cli, backend, dtype, flags):
    run = cli("check", "--backend", backend, "--dtype", dtype, *QUICK, *flags)
    assert run.code == 0 and f"PASS add_rms_norm/{dtype}" in run.out, run.out + run.err


@pytest.mark.parametrize(
    ("variant", "dtype"),
    [
        ("", "float32"),
        ("stored_sum", "bfloat16"),
        ("stored_sum stored_unit", "float16"),
        ("stored_sum stored_unit", "bfloat16"),
        ("variance_of_stored_sum stored_unit", "bfloat16"),
        ("stored_unit", "float16"),
    ],
)
def test_the_listed_roundings_pass(failures, variant, dtype):
    assert [case["name"] for case in failures(variant, dtype)] == []


@pytest.mark.parametrize(
    ("fault", "dtype", "output", "shown_by"),
    [
        ("variance_of_x", "bfloat16", "output", "round"),
        ("stored_scale", "bfloat16", "output", "round"),
        ("narrow_squares", "float16", "output", "outliers"),
        ("fixed_eps", "bfloat16", "output", "small"),
        ("width_5120", "float32", "output", "3x5120"),
        ("sum_is_the_residual", "float32", "sum", "round"),
        ("sum_saturates", "float16", "sum", "large"),
        ("sum_without_a_tail", "bfloat16", "sum", "ragged"),
    ],
)
def test_a_fault_fails_in_its_own_output_alone(failures, fault, dtype, output, shown_by):
    failed = failures(fault, dtype)
    assert any(shown_by in case["name"] for case in failed)
    for case in failed:
        assert case["output"] == output
        assert [one["name"] for one in case["outputs"] if not one["passed"]] == [output]
