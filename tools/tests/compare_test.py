"""compare and assert_correct, on files that NumPy, h5py, safetensors and PyTorch really wrote."""

from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import optest
import pytest
import safetensors.torch
import torch

X = np.random.default_rng(0).normal(size=(17, 20)).astype(np.float16)
BF16 = X.astype(ml_dtypes.bfloat16)


def npy(x, version=None):
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    return "x.npy"


def npz(save, name="", **arrays):
    save("x.npz", **arrays)
    return "x.npz" + name


def hdf5(x, name="", **options):
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("a/b/x", data=x, **options)
    return "x.h5" + name


def raw(data, suffix):
    Path("x.bin").write_bytes(data)
    return "x.bin" + suffix


def safe(x):
    tensors = {"odd": torch.ones(1, dtype=torch.int8), "x": x}
    safetensors.torch.save_file(tensors, "x.safetensors", {"by": "a test"})
    return "x.safetensors:x"


def fractals(x):
    return np.pad(x, [(0, 15), (0, 12)]).reshape(32, 2, 16).transpose(1, 0, 2).tobytes()


FORMS = {
    "fortran": (X, lambda: npy(np.asfortranarray(X))),
    "big endian": (X, lambda: npy(X.astype(">f2"))),
    "version 2": (X, lambda: npy(X, (2, 0))),
    "version 3": (X, lambda: npy(X, (3, 0))),
    "rank 0": (np.array(-7, np.int64), lambda: npy(np.array(-7, ">i8"))),
    "npy bfloat16": (BF16, lambda: npy(BF16)),
    "npz": (X, lambda: npz(np.savez, ":x", x=X, other=BF16)),
    "npz compressed": (X, lambda: npz(np.savez_compressed, x=X)),
    "hdf5": (X, lambda: hdf5(X, ":/a/b/x")),
    "hdf5 gzip": (X, lambda: hdf5(X, chunks=(4, 4), compression="gzip", shuffle=True)),
    "hdf5 big endian": (X.astype("f4"), lambda: hdf5(X.astype(">f4"))),
    "hdf5 bool": (X > 0, lambda: hdf5(X > 0)),
    "hdf5 bfloat16": (BF16, lambda: hdf5(BF16.view("V2"))),
    "raw": (X, lambda: raw(X.tobytes(), ":fp16:17x20")),
    "raw nz": (X, lambda: raw(fractals(X), ":float16:17x20:nz")),
    "raw with a header": (X, lambda: raw(Path(npy(X)).read_bytes(), ":float16:17x20")),
    "safetensors": (X, lambda: safe(torch.from_numpy(X))),
    "safetensors bfloat16": (BF16, lambda: safe(torch.from_numpy(BF16.astype("f4")).bfloat16())),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_file_is_read_bit_for_bit(cli, form):
    values, save = FORMS[form]
    np.save("y.npy", values.reshape(-1))
    run = cli(
        "compare", "--op", "reshape", "--attr", "shape=-1", "--input", save(), "--output", "y.npy"
    )
    assert (run.code, run.totals) == (0, (1, 0, 0)), run.out + run.err
    assert ("assumed to be bfloat16" in run.err) == (form in ("npy bfloat16", "hdf5 bfloat16"))


def truncated():
    return raw(Path(npy(X)).read_bytes()[:-2], "")


@pytest.mark.parametrize(
    ("save", "said"),
    [
        (
            lambda: raw(X.tobytes(), ":float32:17x20"),
            "holds 680 bytes of data, but float32[17x20] needs 1360",
        ),
        (lambda: raw(X.tobytes(), ""), "needs its type and shape"),
        (truncated, "holds 678 bytes"),
        (lambda: npy(X[:16]), "y.npy: holds float16[17x20], but abs gives float16[16x20]"),
        (lambda: npy(X.astype("f4")), "but abs gives float32[17x20]"),
        (lambda: npy(X.astype(object)), "never unpickled"),
        (lambda: npz(np.savez, a=X, b=X), "add :NAME, one of a, b"),
        (lambda: hdf5(X, ":a/b/y"), "did you mean 'a/b/x'?"),
        (lambda: hdf5(X, compression="lzf"), "needs the filter 'lzf'"),
        (lambda: "absent.npy", "absent.npy: No such file"),
    ],
)
def test_a_bad_file_is_no_wrong_kernel(cli, save, said):
    np.save("y.npy", abs(X))
    run = cli("compare", "--op", "abs", "--input", save(), "--output", "y.npy")
    assert run.code == 2 and said in run.err


def test_dtype_is_held_against_the_files(cli):
    arguments = ["compare", "--op", "concat", "--input", npy(BF16), "--output", "x.npy", "--dtype"]
    run = cli(*arguments, "bf16")
    assert (run.code, run.err) == (0, "")
    assert cli(*arguments, "float32").code == 2


def test_a_random_operator_takes_its_shape_from_the_output(cli):
    np.save("y.npy", np.float32([0.1689806, 0.9725481, 0.90036285, 0.16582811]))
    arguments = [
        "compare",
        "--op",
        "uniform",
        "--output",
        "y.npy",
        "--attr",
        "counter=0,1",
        "--attr",
    ]
    assert cli(*arguments, "key=1234").code == 0
    assert cli(*arguments, "key=1235").code == 1


def test_a_failure_is_saved_as_a_case_and_matches_assert_correct(cli):
    wrong = X.astype("f4").sum(0).astype("f2")
    wrong[3] += 1
    np.save("y.npy", wrong)
    call = ["--op", "sum", "--attr", "axis=0", "--input", npy(X), "--output", "y.npy"]
    run = cli("compare", *call, "--save", "saved/bug.textproto")
    assert (run.code, run.totals) == (1, (0, 1, 0))
    with pytest.raises(AssertionError) as failure:
        optest.assert_correct("sum", [X], wrong, axis=0)
    assert "worst [3]" in str(failure.value) and run.out.startswith(str(failure.value))

    with h5py.File("saved/bug.h5") as golden:
        assert (golden["x"][()] == X).all() and (
            golden["output"][()] == X.astype("f8").sum(0)
        ).all()
    assert cli("saved").totals == (1, 0, 0)


def test_assert_correct_takes_torch_tensors_optional_inputs_and_contracts():
    x = torch.randn(9, 33, generator=torch.manual_seed(0)).bfloat16()
    optest.assert_correct("softmax", [x], x.softmax(0), axis=0)
    optest.assert_correct("cast", [x], x.half(), to=torch.float16)
    optest.assert_correct("clip", [X, None, np.float16(0)], np.minimum(X, 0))
    tiny = np.float32([1e-40])
    optest.assert_correct("abs", [tiny], tiny * 0)
    with pytest.raises(AssertionError):
        optest.assert_correct("abs", [tiny], tiny * 0, contract="ieee")
    with pytest.raises(AssertionError, match="the output is float32"):
        optest.assert_correct("abs", [X], abs(X).astype("f4"))
    with pytest.raises(ValueError, match="axis 5 is out of range"):
        optest.assert_correct("sum", [X], X, axis=5)
