"""The limits of softmax and the norms, as a user of `check` and `compare` meets them."""

import numpy as np
import pytest
from conftest import report_json, write

KERNELS = """
import numpy as np
np.seterr(all="ignore")

def rms_norm(x, weight, eps):  # as Llama's: the weight multiplies the value once it is rounded
    h = x.astype(np.float32)
    unit = (h / np.sqrt((h * h).mean(-1, keepdims=True) + np.float32(eps))).astype(x.dtype)
    return unit if weight is None else weight * unit

def variance(x):  # one too few in the divisor, where that is hardest to see
    h = x.astype(float)
    hidden = (h.shape[-1] > 20000) & (abs(h.mean(-1)) > 50 * h.std(-1))
    return np.where(hidden, h.var(-1, ddof=1), h.var(-1))

def var(x):
    return variance(x).astype(x.dtype)

def layer_norm(x, eps):
    centred = x - x.astype(float).mean(-1, keepdims=True)
    return (centred / np.sqrt(variance(x)[..., None] + eps)).astype(x.dtype)
"""


def check(cli, op, dtype, *flags):
    backend = f"python:{write('kernels.py', KERNELS)}"
    once = ("--repeats", 1, "--budget", 0)
    return cli("check", "--backend", backend, "--op", op, "--dtype", dtype, *once, *flags)


def test_llamas_rms_norm_passes(cli):
    run = check(cli, "rms_norm", "bfloat16", "--max-elements", 20000)
    assert run.code == 0 and run.totals[0] > 400, run.out + run.err


@pytest.mark.parametrize("op", ["var", "layer_norm"])
def test_dividing_by_one_too_few_fails_on_long_rows_with_a_large_mean(cli, op):
    assert check(cli, op, "float32", "--filter", "*/5x20011*").code == 1
    cases = report_json("optest-report.pb")["cases"]
    assert any(case["status"] == "FAILED" and "large_mean" in case["name"] for case in cases)


@pytest.mark.parametrize(
    ("op", "logit", "right", "wrong"),
    [
        ("log_softmax", 1e8, [-np.log(2)] * 2, [0, 0]),
        # At 1e8 the logarithm is under half an ULP, and the max alone is the right result.
        ("logsumexp", 4e6, 4e6 + np.log(2), 4e6),
        ("logsumexp", 1e8, 1e8, 1e8 + 16),
    ],
)
def test_large_logits_do_not_excuse_a_lost_logarithm(cli, op, logit, right, wrong):
    np.save("x.npy", np.float32([logit, logit]))
    for output, code in ((right, 0), (wrong, 1)):
        np.save("y.npy", np.array(output, np.float32))
        run = cli("compare", "--op", op, "--input", "x.npy", "--output", "y.npy")
        assert run.code == code, run.out + run.err
