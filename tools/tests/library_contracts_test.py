"""Each exception in a library's contract is the library's error, by mpmath, and not ours."""

import math

import ml_dtypes
import mpmath
import numpy as np
import pytest
from conftest import ROOT, write

TORCH = ("torch:cpu", ROOT / "tools/contracts/torch_cpu.textproto")
ONEDNN = (f"plugin:{ROOT}/build/plugins/libonednn.so", ROOT / "tools/contracts/onednn.textproto")
NAN, INF = float("nan"), float("inf")


def each(f):
    return lambda xs: [f(x) for x in xs]


def logsumexp(xs):
    return mpmath.log(mpmath.fsum(map(mpmath.exp, xs)))


def log_softmax(xs):
    total = logsumexp(xs)
    return [x - total for x in xs]


WITNESSES = {
    TORCH: [
        ("erf", "float16", [5.89e-5], "", each(mpmath.erf)),
        ("erf", "bfloat16", [1e-7], "", each(mpmath.erf)),
        ("log_softmax", "float16", [8, 1.5], "", log_softmax),
        ("log_softmax", "bfloat16", [8, 1.5], "", log_softmax),
        ("log_softmax", "float16", [0.5] * 66047, "", lambda xs: [-mpmath.log(len(xs))] * len(xs)),
        ("logsumexp", "float16", [0, 1, 1], "", lambda xs: [logsumexp(xs)]),
        ("prod", "float16", [1.027, 0.9844, 1.044], "", lambda xs: [mpmath.fprod(xs)]),
        ("sum", "bfloat16", np.linspace(-0.5, 0.503, 66047), "", lambda xs: [mpmath.fsum(xs)]),
        ("prod", "bfloat16", [1.05, 1.04, 0.945], "", lambda xs: [mpmath.fprod(xs)]),
        ("round", "float32", [1.5e38], "decimals=1", each(lambda x: mpmath.nint(10 * x) / 10)),
        ("cast", "int32", [2143289342], "to=bfloat16", each(lambda x: x)),
    ],
    ONEDNN: [
        ("exp", "float32", [88.722664], "", each(mpmath.exp)),
        ("exp", "float32", [-87.0], "", each(mpmath.exp)),
        ("exp", "float32", [NAN], "", each(mpmath.exp)),
        ("sigmoid", "float32", [-87.0], "", each(lambda x: 1 / (1 + mpmath.exp(-x)))),
        ("softmax", "float32", [0, -87.0], "", lambda xs: map(mpmath.exp, log_softmax(xs))),
        ("relu", "float32", [NAN], "", each(lambda x: x)),
        ("log", "float32", [1e-45], "", each(mpmath.log)),
        ("amin", "float32", [INF, INF], "", lambda xs: [min(xs)]),
        (
            "softmax",
            "float32",
            [INF, 1],
            "",
            lambda xs: [NAN if mpmath.isnan(xs[0] - max(xs)) else 0] * 2,
        ),
        ("amin", "float32", [NAN, 1, 2], "", lambda xs: [xs[0]]),
        ("softmax", "float32", [NAN, 1], "", lambda xs: map(mpmath.exp, log_softmax(xs))),
    ],
}
# oneDNN 3 has mended this one.
if b"libdnnl.so.2" in (ROOT / "build/plugins/libonednn.so").read_bytes():
    WITNESSES[ONEDNN].append(("log", "float32", [1], "", each(mpmath.log)))


@pytest.mark.parametrize("library", WITNESSES, ids=["torch", "onednn"])
def test_the_library_fails_against_mpmath_where_the_model_passes(cli, library, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    cases = []
    for i, (op, dtype, values, attribute, truth) in enumerate(WITNESSES[library]):
        stored = np.array(values, ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
        stored.tofile(f"{i}.bin")
        x = stored.astype(float)
        with mpmath.workprec(200):
            y = np.array([float(v) for v in truth([mpmath.mpf(v) for v in x])])
        np.save(f"{i}.npy", y.reshape(()) if op in ("logsumexp", "prod", "amin", "sum") else y)
        label = "nan" if np.isnan(x[0]) else "infinity" if np.isinf(x[0]) else i
        label = "ones" if len(x) > 2 and np.ptp(x) == 0 else label  # as `check` names such data

        cases.append(
            f'case {{ op: "{op}" input {{ file: "{i}.bin:{dtype}:{len(x)}" }} '
            + (f'attr: "{attribute}" ' if attribute else "")
            + f'name: "{label}" output {{ file: "{i}.npy" }} }}\n'
        )
    write("cases.textproto", "".join(cases))
    backend, contract = library
    assert cli("cases.textproto").totals == (len(cases), 0, 0)
    assert cli("cases.textproto", "--backend", backend).totals == (0, len(cases), 0)
    assert cli("cases.textproto", "--backend", backend, "--contract", contract).totals[1] == 0


@pytest.mark.parametrize(
    ("library", "dtype", "ops"),
    [
        (TORCH, "float16", "erf log_softmax softmax round"),
        (ONEDNN, "float32", "exp log softmax amax matmul"),
    ],
    ids=["torch", "onednn"],
)
def test_check_passes_under_the_librarys_contract(cli, library, dtype, ops):
    flags = [word for op in ops.split() for word in ("--op", op)]
    run = cli("check", "--backend", library[0], "--contract", library[1], "--dtype", dtype, *flags)
    assert run.code == 0, run.out


def layer_norm_gradient(grad, x, weight):
    def loss(*row):
        mean = mpmath.fsum(row) / len(row)
        deviation = mpmath.sqrt(mpmath.fsum((v - mean) ** 2 for v in row) / len(row) + 1e-5)
        return mpmath.fsum(
            g * w * (v - mean) / deviation for g, v, w in zip(grad, row, weight, strict=True)
        )

    return [mpmath.diff(loss, x, [int(i == j) for j in range(len(x))]) for i in range(len(x))]


@pytest.mark.parametrize(
    ("op", "dtype", "label", "inputs", "truth"),
    [
        ("fmod", "float32", "special", [[2.0**127], [0.375]], lambda a, b: [mpmath.fmod(*a, *b)]),
        ("remainder", "float32", "special", [[2.0**127], [0.375]], lambda a, b: [a[0] % b[0]]),
        ("gcd", "int8", "", [[-128], [-96]], lambda a, b: [math.gcd(int(*a), int(*b))]),
        (
            "layer_norm_backward",
            "bfloat16",
            "",
            [[1, 0, 2], [100, 101, 103], [1, 1, 1]],
            layer_norm_gradient,
        ),
        (
            "attention",
            "bfloat16",
            "nan",
            [[NAN], [1], [3]],
            lambda q, k, v: [mpmath.exp(q[0] * k[0]) / mpmath.exp(q[0] * k[0]) * v[0]],
        ),
    ],
)
def test_pytorch_fails_against_mpmath_with_several_inputs(cli, op, dtype, label, inputs, truth):
    with mpmath.workprec(200):
        y = [float(v) for v in truth(*([mpmath.mpf(v) for v in values] for values in inputs))]
    # Enough copies to reach PyTorch's vector loop.
    copies = 64 if len(inputs) == 2 else 1
    shape = "1x1x1x1" if op == "attention" else len(y) * copies
    tensors = "".join(f'input {{ shape: "{shape}" values: {x * copies} }} ' for x in inputs)
    expected = [int(v) for v in y] if dtype == "int8" else y
    write(
        "a.textproto",
        f'case {{ op: "{op}" dtype: "{dtype}" name: "{label or "witness"}" '
        f"{tensors} output {{ values: {expected * copies} }} }}",
    )
    backend, contract = TORCH
    assert cli("a.textproto").totals == (1, 0, 0)
    assert cli("a.textproto", "--backend", backend).totals == (0, 1, 0)
    assert cli("a.textproto", "--backend", backend, "--contract", contract).totals[1] == 0
