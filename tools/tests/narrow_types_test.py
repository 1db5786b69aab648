"""The 4- and 8-bit types against ml_dtypes, en-dtypes and PyTorch, and wrong kernels for them."""

import en_dtypes
import ml_dtypes
import numpy as np
import pytest
from conftest import ROOT, report_json, write

FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]
FLOATS = [*FLOAT8, "float4_e2m1fn", "hifloat8"]
NARROW = [*FLOATS, "int4", "uint4"]
EACH_TYPE = [f"--dtype={name}" for name in NARROW]
CAST = """
import ml_dtypes, numpy as np
np.seterr(all="ignore")
def cast(x, to):
    # The two libraries can't cast to each other's types. float32 holds every code exactly.
    wide = "i8" if "int" in x.dtype.name else "f4"
    return x.astype(wide).astype(to)
"""

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def dtype_of(name):
    return np.dtype(getattr(en_dtypes if name == "hifloat8" else ml_dtypes, name))


def every_code(name):
    count = 16 if name in ("float4_e2m1fn", "int4", "uint4") else 256
    return np.arange(count, dtype=np.uint8).view(dtype_of(name))


def compare_cast(cli, x, y):
    np.save("x.npy", x)
    np.save("y.npy", y)
    files = ["--input", f"x.npy:{x.dtype.name}", "--output", f"y.npy:{y.dtype.name}"]
    flags = ["--attr", f"to={y.dtype.name}", "--contract", "ieee", "--report", "r.pb"]
    run = cli("compare", "--op", "cast", *files, *flags)
    assert run.code in (0, 1), run.err
    accuracy = report_json("r.pb")["cases"][0]["accuracy"]
    return int(accuracy.get("judged", 0)), int(accuracy.get("wrong", 0))


@pytest.mark.parametrize("name", NARROW)
def test_every_code_decodes_as_the_library_does(cli, name):
    codes = every_code(name)
    assert compare_cast(cli, codes, codes.astype(np.float32)) == (codes.size, 0)


@pytest.mark.parametrize("name", FLOATS)
def test_every_number_and_tie_encodes_as_the_library_does_and_no_other_way(cli, name):
    numbers = np.unique(every_code(name).astype(np.float64))
    numbers = numbers[np.isfinite(numbers)]
    ties = ((numbers[1:] + numbers[:-1]) / 2).astype(np.float32)
    x = np.concatenate([numbers, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    x = x.astype(np.float32)
    if name == "float8_e8m0fnu":  # PyTorch differs between the two least numbers, so both pass.
        x = x[(x >= 2.0**-126) | (x == 2.0**-127)]
    y = x.astype(dtype_of(name))
    assert compare_cast(cli, x, y) == (x.size, 0)
    place = np.searchsorted(numbers, y.astype(np.float64))
    for step in (1, -1):
        neighbours = numbers[(place + step) % numbers.size].astype(y.dtype)
        assert compare_cast(cli, x, neighbours) == (x.size, x.size)


@pytest.mark.parametrize("name", FLOATS)
def test_overflow_infinity_and_nan_encode_as_the_library_does(cli, name):
    numbers = np.unique(every_code(name).astype(np.float64))
    below, top = numbers[np.isfinite(numbers)][-2:]
    tie = np.float32(top + (top - below) / (2 if name not in ("hifloat8", "float8_e8m0fnu") else 1))
    x = np.array([np.nextafter(tie, 0), tie, np.nextafter(tie, np.inf), 3e38, np.inf], np.float32)
    x = x if name == "float8_e8m0fnu" else np.concatenate([x, -x])
    x = x if name == "float4_e2m1fn" else np.append(x, np.float32("nan"))
    assert compare_cast(cli, x, x.astype(dtype_of(name))) == (x.size, 0)
    assert compare_cast(cli, x, np.ones_like(x).astype(dtype_of(name))) == (x.size, x.size)


@pytest.mark.parametrize(
    ("to", "saturate", "result", "passes"),
    [
        ("float8_e4m3fn", False, "nan", True),  # ml_dtypes
        ("float8_e4m3fn", False, "448", True),  # PyTorch 2.14
        ("float8_e4m3fn", False, "-448", False),
        ("float8_e4m3fn", True, "nan", False),
        ("float8_e5m2", False, "57344", False),
        ("float8_e5m2", True, "inf", False),
        ("float8_e5m2", True, "57344", True),
    ],
)
def test_the_rule_for_overflow(cli, to, saturate, result, passes):
    np.save("x.npy", np.float32([1e6]))
    np.save("y.npy", np.float32([result]))
    files = ["--input", "x.npy", "--output", f"y.npy:{to}"]
    run = cli("compare", "--op", "cast", *files, f"--attr=to={to}", f"--attr=saturate={saturate}")
    assert run.code == (0 if passes else 1), run.out + run.err


def test_the_libraries_casts_pass_check(cli):
    write("kernels.py", CAST)
    run = cli("check", "--backend", "python:kernels.py", *EACH_TYPE)
    assert run.code == 0, run.out + run.err
    assert run.totals[0] > 9 * 50


def test_check_tries_a_narrow_type_only_when_it_is_named(cli):
    source = f"def transpose(x, perm):\n    assert x.dtype.name not in {NARROW}\n"
    write("kernels.py", source + "    return x.transpose(perm)\n")
    check = ["check", "--backend", "python:kernels.py", "--list"]
    assert not any(name in cli(*check).out for name in FLOATS)
    assert "/hifloat8/" in cli(*check, "--dtype", "hifloat8").out
    assert "float8" not in cli("check", "--op", "cast", "--list").out


WRONG_CASTS = {
    "truncates": ("float8_e5m2", "(x.view('u4') & 0xFFE00000).view('f4').astype(to)"),
    "rounds twice": ("float8_e4m3fn", "x.astype('f2').astype(to)"),
    "flushes subnormals": ("float8_e4m3fn", "np.where(abs(x) < 2**-6, x * 0, x).astype(to)"),
    "has the other bias": ("float8_e4m3fnuz", "x.astype(ml_dtypes.float8_e4m3fn).view(to)"),
    "takes ties to even": (
        "hifloat8",
        "np.where((abs(x) > 0.2) & (abs(x) < 9), e4m3(x), x).astype(to)",
    ),
    "loses the sign of zero": ("float4_e2m1fn", "(x.astype(to).astype('f4') + 0).astype(to)"),
    "rounds the exponent down": ("float8_e8m0fnu", "(x.view('u4') >> 23).astype('u1').view(to)"),
    "rounds an integer": ("int4", "np.rint(x).astype(to)"),
}


@pytest.mark.parametrize("fault", WRONG_CASTS)
def test_a_wrong_cast_fails_check(cli, fault):
    name, expression = WRONG_CASTS[fault]
    source = f"""
import ml_dtypes, numpy as np
np.seterr(all='ignore')
def e4m3(x):
    return x.astype(ml_dtypes.float8_e4m3fn).astype('f4')
def cast(x, to):
    return {expression} if x.dtype == 'f4' else x.astype(to)
"""
    write("kernels.py", source)
    run = cli("check", "--backend", "python:kernels.py", "--dtype", name)
    assert run.code == 1, run.out + run.err
    assert f"to={name}" in run.out


def test_an_unwritten_element_and_a_stray_write_fail_in_every_type(python):
    source = """
        def reshape(x, shape, out):
            bits = out.view('u1')
            if len(shape) == 2:
                bits.flat[:-1] = x.view('u1').flat[:-1]
            else:
                bits[...] = x.view('u1').ravel()
                np.lib.stride_tricks.as_strided(bits, (bits.size + 1,))[-1] = 0xF
        """
    # The data is the first poison's own code in one type or another.
    fields = f'op: "reshape" dtype: {NARROW} shape: "8x32" data: "every"'.replace("'", '"')
    run = python(source, fields + ' attr: ["shape=256", "shape=32,8"]')
    assert run.totals == (0, 18, 0), run.out


def test_a_type_whose_package_is_missing_is_skipped(python):
    source = "import sys\nsys.modules['en_dtypes'] = None\n" + CAST
    run = python(source, 'op: "cast" shape: "4" dtype: ["hifloat8", "int4"] attr: "to=float32"')
    assert (run.code, run.totals) == (0, (1, 0, 1))
    assert "en_dtypes" in run.out


def test_pytorch_passes_what_it_can_hold_and_skips_the_rest(cli):
    run = cli(ROOT / "cases/narrow", "--backend", "torch:cpu", "--report", "r.pb")
    assert run.code == 0, run.out + run.err
    passed = [case["name"] for case in report_json("r.pb")["cases"] if case["status"] == "PASSED"]
    for name in FLOAT8:
        assert any(f"to={name}" in case for case in passed)
        assert any(case.startswith(f"transpose/{name}/") for case in passed)
    assert "PyTorch has no tensors of hifloat8 elements" in run.out


@pytest.mark.parametrize("name", NARROW)
def test_sweep_judges_every_code(cli, name):
    run = cli("sweep", "--op", "cast", "--dtype", name, "--attr", "to=float32")
    assert run.code == 0, run.out + run.err
    assert f"\n{every_code(name).size} bit patterns were judged" in run.out
