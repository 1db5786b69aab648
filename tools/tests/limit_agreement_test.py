"""A built-in operator's limit is within a factor of 4 of the one traced from its reference."""

from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, report_json

REFERENCES = ROOT / "tools/tests/data/model_references.py"
PLAIN = "attention paged_attention rope swiglu geglu conv2d grouped_matmul cross_entropy index_add"
ATTRIBUTES = {
    **{op: [] for op in PLAIN.split()},
    **{f"{op}_backward": [] for op in ("softmax", "rms_norm", "layer_norm")},
    "group_norm": ["groups=2"],
    "avg_pool2d": ["window=3,3"],
    "moe_gate": ["k=4", "renormalize=false"],
    "scaled_matmul": ["out_dtype=float16"],
}
# These charge a rounding what it really costs: see docs/accuracy.md.
TIGHTER = ("rope", "swiglu", "geglu", "group_norm", "scaled_matmul")


def limit_of_the_changed_element():
    case = report_json("optest-report.pb")["cases"][0]
    worst = (case["outputs"][0] if case.get("outputs") else case)["accuracy"]["worst"]
    assert np.ravel_multi_index(list(map(int, worst["index"])), np.load("output.npy").shape) == 5
    return worst["limit"]


def other_outputs(op):
    """Their values don't matter here."""
    if op == "moe_gate":
        np.save("other.npy", np.zeros((8, 4), "int64"))
        return ["other.npy"]
    others = {"attention": ["none"], "rms_norm_backward": ["input_2.npy"]}
    return {**others, "layer_norm_backward": ["input_2.npy"] * 2}.get(op, [])


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        (op, t)
        for op in ATTRIBUTES
        for t in ("float16", "float32")
        if (op, t) != ("scaled_matmul", "float32")
    ],
)
def test_the_limits_agree(cli, monkeypatch, op, dtype):
    monkeypatch.setenv("OP", op)
    flags = ("--dtype", dtype, "--case", f"model_references/{dtype}", "--budget", "0")
    run = cli("check", "--reference", REFERENCES, "--kernel", REFERENCES, *flags)
    assert run.code == 1, run.out + run.err
    traced = limit_of_the_changed_element()

    inputs = sorted(map(str, Path().glob("input_*.npy")))
    if op == "scaled_matmul":
        inputs.insert(2, "none")
    words = [("--input", name) for name in inputs] + [("--attr", a) for a in ATTRIBUTES[op]]
    words += [("--output", name) for name in ["output.npy", *other_outputs(op)]]
    run = cli(
        "compare", "--op", op, "--report", "optest-report.pb", *(w for pair in words for w in pair)
    )
    assert run.code == 1, run.out + run.err
    ratio = limit_of_the_changed_element() / traced
    assert (1 / 16 if op in TIGHTER else 1 / 4) <= ratio <= 4
