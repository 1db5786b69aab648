"""An installed optest.check passes a right kernel and fails a wrong one."""

import sys

import optest
import torch


def reference(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, -1)


def unshifted(x: torch.Tensor) -> torch.Tensor:
    return x.exp() / x.exp().sum(-1, keepdim=True)


def inputs(dtype: torch.dtype, rows: int = 4, width: int = 32) -> tuple[torch.Tensor]:
    return (torch.randn(rows, width).to(dtype),)


if __name__ == "__main__":
    assert optest.__file__.startswith(sys.prefix), optest.__file__
    optest.check(reference, reference, inputs, dtypes=["float32"])
    try:
        optest.check(unshifted, reference, inputs, dtypes=["float32"])
    except AssertionError as failure:
        print("optest.check:", next(line for line in str(failure).splitlines() if "FAIL" in line))
    else:
        sys.exit("a wrong kernel passed")
