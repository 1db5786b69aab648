"""Part of the benchmark of fused kernels, and each case in which a right one was once rejected."""

import pytest
from conftest import ROOT

MODULE = ROOT / "tools/benchmarks/detection/fused/module.py"


@pytest.fixture
def check(cli, monkeypatch):
    def run(kernel, *flags):
        monkeypatch.setenv("KERNEL", kernel)
        return cli("check", "--reference", MODULE, "--kernel", MODULE, "--budget", 0, *flags)

    return run


@pytest.mark.parametrize(
    ("kernel", "case"),
    [
        (
            "conv2d/im2col",
            "float32/batch=2,channels=11,filters=5,height=293,width=7"
            "/data:bias,weight,x=rising_rows",
        ),
    ],
)
def test_a_right_kernel_passes_on_hard_data(check, kernel, case):
    run = check(kernel, "--case", case)
    assert run.totals == (1, 0, 0), run.out + run.err
