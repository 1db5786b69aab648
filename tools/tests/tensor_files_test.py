"""Every type in every format as its own library writes it, and what HDF5 files may point to."""

from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import torch
from conftest import write

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ml_dtypes.bfloat16]


def is_bfloat16(x):
    return x.dtype == ml_dtypes.bfloat16


def big_endian(x):
    return x if is_bfloat16(x) else x.byteswap().view(x.dtype.newbyteorder(">"))


def npy(path, x, version=None):
    with Path(path).open("wb") as file:
        np.lib.format.write_array(file, x, version)


def npz(path, x, save):
    with Path(path).open("wb") as file:
        save(file, x)


def hdf5(path, x, file_options=None, **options):
    with h5py.File(path, "w", **(file_options or {})) as file:
        data = x.view("V2") if is_bfloat16(x) else x
        file.create_dataset("a/b/x", data=data, **(options if x.ndim and x.size else {}))


WRITERS = {
    "npy": npy,
    "npy 2, Fortran": lambda path, x: npy(path, x.copy("F"), (2, 0)),
    "npy 3, big endian": lambda path, x: npy(path, big_endian(x), (3, 0)),
    "npz": lambda path, x: npz(path, x, np.savez),
    "npz, compressed": lambda path, x: npz(path, big_endian(x).copy("F"), np.savez_compressed),
    "hdf5": hdf5,
    "hdf5, big endian": lambda path, x: hdf5(path, big_endian(x)),
    "hdf5, filtered": lambda path, x: hdf5(
        path, x, chunks=True, compression="gzip", shuffle=True, fletcher32=True
    ),
    "hdf5 1.10": lambda path, x: hdf5(path, x, {"libver": ("v110", "v110"), "track_order": True}),
    "safetensors": lambda path, x: safetensors.numpy.save_file({"x": x}, path, {"by": "a test"}),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_type_and_rank_comes_back_bit_for_bit(cli, writer):
    random = np.random.default_rng(list(WRITERS).index(writer))
    tensors, cases = {}, ""
    for i, dtype in enumerate(map(np.dtype, TYPES * 3)):
        shape = random.choice(5, i % 9, p=[0.02, 0.28, 0.4, 0.2, 0.1])
        bits = random.integers(0, 2 if dtype == "?" else 256, shape.prod() * dtype.itemsize, "u1")
        x = tensors[f"t{i}"] = bits.view(dtype).reshape(shape)
        WRITERS[writer](f"t{i}.bin", x)  # The format is told by content.
        target = ",".join(map(str, shape)) or "scalar"
        cases += f'case {{ name: "t{i}" op: "reshape" attr: "shape={target}" '
        cases += f'input {{ file: "t{i}.bin" }} }}\n'
    run = cli("export", write("a.textproto", cases), "--to", "out")
    assert run.code == 0, run.err

    for line in run.out.splitlines()[:-1]:
        folder, name = line.split()
        x, back = tensors.pop(name.split("/")[-1]), np.load(Path(folder, "x.npy"))
        assert (back.shape, back.tobytes()) == (x.shape, x.tobytes()), name
        assert name.split("/")[1] == x.dtype.name
    assert not tensors


def compare(cli, source):
    np.save("y.npy", np.arange(4, dtype="f4"))
    return cli("compare", "--op", "abs", "--input", source, "--output", "y.npy")


def test_hdf5_links_are_followed_only_inside_the_file(cli):
    x = -np.arange(4, dtype="f4")
    x.tofile("other.bin")
    with h5py.File("other.h5", "w") as file:
        file.create_dataset("x", data=x, maxshape=(None,))
    with h5py.File("x.h5", "w", userblock_size=512) as file:
        file["x"] = x
        file["soft"] = h5py.SoftLink("/x")
        file["external"] = h5py.ExternalLink("other.h5", "/x")
        file["by_way_of"] = h5py.SoftLink("/external")
        file["group"] = h5py.ExternalLink("other.h5", "/")
        file.create_dataset("stored", (4,), "f4", external="other.bin")
        layout = h5py.VirtualLayout((4,), "f4")
        layout[:] = h5py.VirtualSource("other.h5", "x", (4,))
        file.create_virtual_dataset("virtual", layout)

    assert compare(cli, "x.h5:soft").totals == (1, 0, 0)
    for name in ("external", "by_way_of", "group/x"):
        assert f"{name} is a link to another file" in compare(cli, f"x.h5:{name}").err
    for name in ("stored", "virtual"):
        assert f"{name} keeps its data in other files" in compare(cli, f"x.h5:{name}").err


def test_the_latest_hdf5_format_is_read_or_named_as_the_cause(cli):
    hdf5("x.h5", np.arange(4, dtype="f4"), {"libver": "latest"}, compression="gzip")
    run = compare(cli, "x.h5")
    assert run.code == 0 or (run.code == 2 and 'libver="latest"' in run.err)


def odd_type(base, change):
    stored = base.copy()
    change(stored)
    return h5py.Datatype(stored)


@pytest.mark.parametrize(
    "dtype",
    [
        odd_type(h5py.h5t.STD_I16LE, lambda stored: stored.set_precision(12)),
        odd_type(h5py.h5t.IEEE_F32LE, lambda stored: stored.set_ebias(100)),
        h5py.enum_dtype({"LOW": 3, "HIGH": 7}, basetype="i1"),
        "c8",
    ],
)
def test_hdf5_types_that_only_resemble_ours_are_refused(cli, dtype):
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x", (4,), dtype)
    run = compare(cli, "x.h5")
    assert run.code == 2 and "not plain real numbers or bool" in run.err


def test_pt_files_are_read_with_their_strides_types_and_names(cli):
    x = torch.randn(5, 14).bfloat16().T[1::2]
    torch.save({"layer": {"x": torch.nn.Parameter(x), "y": x.abs()}, "step": 3}, "it's.pt")
    command = ["compare", "--op", "abs", "--output", "it's.pt:layer.y", "--input"]
    assert cli(*command, "it's.pt:layer.x").totals == (1, 0, 0)
    assert "add :NAME, one of layer.x, layer.y" in cli(*command, "it's.pt").err

    Path("it's.pt").rename("pytorch_model.bin")
    assert "is a pickle" in compare(cli, "pytorch_model.bin").err
