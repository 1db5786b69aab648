"""Files of the types that NumPy lacks, as other libraries write and read them."""

import json
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import ROOT, write
from narrow_types_test import FLOAT8, NARROW, dtype_of, every_code

FOUR_BITS = ["float4_e2m1fn", "int4", "uint4"]


def decodes_to(cli, file, expected, *flags):
    np.save("wide.npy", np.asarray(expected).astype(np.float32))
    files = ["--input", file, "--output", "wide.npy"]
    return cli("compare", "--op", "cast", "--attr", "to=float32", *files, *flags)


def packed(x):
    codes = np.append(x.view(np.uint8).ravel(), np.zeros(x.size % 2, np.uint8))
    return codes[0::2] | codes[1::2] << 4


@pytest.mark.parametrize("name", NARROW)
def test_numpy_hdf5_and_raw_files(cli, name):
    x = every_code(name)[1:].reshape(3, -1)
    np.save("x.npy", x)
    np.savez_compressed("x.npz", a=x.copy("F"))
    with h5py.File("x.h5", "w") as file:
        file["opaque"] = x.view("V1")
    (packed(x) if name in FOUR_BITS else x).tofile("x.bin")
    for text in (f"x.npz:a:{name}", f"x.h5:{name}", f"x.bin:{name}:3x{x.shape[1]}"):
        assert decodes_to(cli, text, x).code == 0, text
    assert decodes_to(cli, "x.npy", x, "--dtype", name).code == 0


def test_safetensors_files(cli):
    codes = torch.arange(256, dtype=torch.uint8).reshape(2, 128)
    tensors = {name: codes.clone().view(getattr(torch, name)) for name in FLOAT8}
    safetensors.torch.save_file(
        {**tensors, "f4": codes.view(torch.float4_e2m1fn_x2)}, "x.safetensors"
    )
    for name, tensor in tensors.items():
        assert decodes_to(cli, f"x.safetensors:{name}", tensor.float()).code == 0, name
    halves = torch.stack([codes & 15, codes >> 4], -1).reshape(2, 256).numpy()
    assert decodes_to(cli, "x.safetensors:f4", halves.view(ml_dtypes.float4_e2m1fn)).code == 0


def test_bfloat16_as_bits_or_widened(cli):
    x = np.array([1.5, -3e38, np.nan, -0.0], ml_dtypes.bfloat16)
    for stored in (x.view(np.uint16), x.view(np.int16), x.astype(np.float32)):
        np.save("x.npy", stored)
        assert decodes_to(cli, "x.npy:bfloat16", x).code == 0
        assert decodes_to(cli, "x.npy", x, "--dtype", "bfloat16").code == 0
        np.save("y.npy", stored[::-1].copy())
        files = ["--input", "x.npy", "--output", "y.npy", "--dtype", "bfloat16"]
        assert cli("compare", "--op", "reshape", "--attr", "shape=4", *files).code == 1
        fields = 'input { file: "x.npy" } output { file: "x.npy" } attr: "shape=4"'
        case = write("c.textproto", f'case {{ op: "reshape" dtype: "bfloat16" {fields} }}')
        assert cli(case).totals == (1, 0, 0)


@pytest.mark.parametrize(
    ("array", "text", "message"),
    [
        (every_code("float8_e4m3fn"), "x.npy", "does not say of which type"),
        (every_code("float8_e5m2"), "x.npy:float8_e4m3fn", "which is not a value of float8_e4m3fn"),
        (np.uint8([0x21]), "x.npy:float4_e2m1fn", "0x21, which is not one element"),
        (np.int8([8]), "x.npy:int4", "element 0 is 8, which is not a value of int4"),
        (np.float32([1, 0.1]), "x.npy:bfloat16", "element 1 is 0.1"),
        (np.int32([1]), "x.npy:bfloat16", "holds int32[1], not bfloat16"),
    ],
)
def test_a_type_is_never_guessed_nor_a_value_changed(cli, array, text, message):
    np.save("x.npy", array)
    run = decodes_to(cli, text, np.zeros(array.shape))
    assert run.code == 2
    assert message in run.err


def test_a_dataset_may_be_named_like_a_type(cli):
    with h5py.File("x.h5", "w") as file:
        file["int4"], file["a:bfloat16"] = np.float32([0.1]), np.float32([0.1])
    for name in ("int4", "a:bfloat16"):
        assert decodes_to(cli, f"x.h5:{name}", [0.1]).code == 0


@pytest.mark.parametrize("format_", ["npy", "bin", "h5"])
def test_export_to_a_board_and_back(cli, format_):
    fields = (
        f'op: "transpose" shape: "3x5" data: "bits" attr: "perm=1,0" dtype: {json.dumps(NARROW)}'
    )
    cases = write("c.textproto", f"case {{ {fields} }}")
    assert cli("export", cases, "--to", "board", "--format", format_).code == 0
    for case in json.loads(Path("board/manifest.json").read_text())["cases"]:
        name, (source, _, dataset) = (
            case["output"]["dtype"],
            case["inputs"][0]["file"].partition(":"),
        )
        source, target = Path("board", source), Path("board", case["output"]["file"])
        if format_ == "npy":
            np.save(target, np.load(source).view(dtype_of(name)).T)
        elif format_ == "h5":
            with h5py.File(source) as inputs, h5py.File(target, "w") as output:
                output["y"] = inputs[dataset][()].T
            assert cli(write("g.textproto", f'case {{ golden: "{source}" }}')).totals == (1, 0, 0)
        elif name in FOUR_BITS:
            pairs = np.fromfile(source, np.uint8)
            codes = np.stack([pairs & 15, pairs >> 4], -1).ravel()[:15]
            packed(codes.reshape(3, 5).T.copy()).tofile(target)
        else:
            np.fromfile(source, np.uint8).reshape(3, 5).T.tofile(target)
    assert cli(cases, "--backend", "files:board").totals == (9, 0, 0)


def test_assert_correct_takes_them(cli, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/python")
    import optest

    x = torch.linspace(-5, 5, 64)
    optest.assert_correct("cast", [x], x.to(torch.float8_e4m3fn), to=torch.float8_e4m3fn)
    codes = x.numpy().astype(ml_dtypes.float4_e2m1fn)
    pairs = torch.from_numpy(packed(codes)).view(torch.float4_e2m1fn_x2)
    optest.assert_correct("cast", [x], pairs, to="float4_e2m1fn")
    with pytest.raises(AssertionError):
        optest.assert_correct("cast", [x], x.to(torch.float8_e4m3fnuz), to=torch.float8_e4m3fn)
