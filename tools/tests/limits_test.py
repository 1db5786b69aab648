"""What docs/limits.md promises: refusals within little memory and time, and no side effects."""

import io
import json
import os
import pickle
import resource
import struct
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import PROGRAM, write

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
HEADER = "input_shape,input_dtype,output_shape,output_dtype\n"


def capped(*arguments):
    """Going past either cap ends the program with another message, or with a signal."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [PROGRAM, *arguments, "--jobs", "2"]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)


def case(fields):
    return write("a.textproto", f"case {{ {fields} }}")


def product(count, more=""):
    """One block that expands to `count` cubed cases."""
    numbers = list(range(1, count + 1))
    shapes = json.dumps([str(n) for n in numbers])
    return f'case {{ op: "abs" shape: {shapes} cores: {numbers} split_k: {numbers} {more} }}\n'


def sparse(name, size):
    with Path(name).open("wb") as file:
        file.truncate(size)
    return name


def tensor(name, data=None):
    if data is not None:
        Path(name).write_bytes(data)
    return case(f'op: "abs" input {{ file: "{name}" }}')


def npy_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def npz_that_claims(size):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_header((size // 4 - 32,)))
    data = bytearray(file.getvalue())
    for offset in (22, data.index(b"PK\1\2") + 24):
        struct.pack_into("<I", data, offset, size)
    return tensor("x.npz", data)


def safetensors(header):
    return tensor("x.safetensors", struct.pack("<Q", len(header)) + header.encode())


def hdf5(name="x", **options):
    with h5py.File("x.h5", "w") as file:
        file.create_dataset(name, dtype="f4", **options)
    return tensor("x.h5")


PAST_A_LIMIT = {
    "rank": (lambda: case('op: "abs" shape: "1x1x1x1x1x1x1x1x1"'), "rank 9; the limit is 8"),
    "elements": (lambda: case('op: "abs" shape: "1048577x1048576"'), "limit of 2^40 elements"),
    "64 bits": (lambda: case('op: "abs" shape: "4294967296x4294967296"'), "limit of 2^40"),
    "output": (lambda: case('op: "add" shape: "2097152x1, 2097152"'), "limit of 2^40 elements"),
    "memory_of_all_tensors": (
        lambda: case(f'op: "add" dtype: "int8" shape: "{MEMORY // 2}"'),
        "the case needs",
    ),
    "memory": (lambda: case('op: "abs" shape: "1048576x1048576"'), "but this machine has"),
    "strides": (
        lambda: case('op: "abs" shape: "3" input { strides: "1099511627776" }'),
        "span more than the limit",
    ),
    "interleaved strides": (
        lambda: case('op: "abs" shape: "3x2" output { strides: "200000000000,300000000000" }'),
        "more than this machine's memory holds",
    ),
    "offset": (
        lambda: case('op: "abs" shape: "1" input { offset: 9223372036854775807 }'),
        "offset: 9223372036854775807 is beyond the limit",
    ),
    "inputs": (lambda: case(f'op: "concat" shape: "{"1," * 10**6}1"'), "the limit is 128"),
    "list": (lambda: case(f'op: "abs" shape: "{"1x" * 4_000_000}1"'), "limit of 4000000 entries"),
    "cases": (lambda: write("a.textproto", product(101)), "limit of 1000000 cases"),
    "cases in all": (lambda: write("a.textproto", product(90) * 2), "limit of 1000000 cases"),
    "copied values": (
        lambda: write("a.textproto", product(90, f'data: "values({"1," * 5000}1)"')),
        "limit of 4 GiB",
    ),
    "mistakes": (lambda: write("a.textproto", "x { }\n" * 10**5), "limit of 10000 mistakes"),
    "blocks": (lambda: case("input{}" * 4_000_001), "the limit is 4000000"),
    "nesting": (lambda: write("a.prototxt", 'op_name: "a" ' + "x { " * 10**5), "limit of 32"),
    "nested lists": (lambda: write("a.prototxt", 'op_name: "a" x: ' + "[" * 10**6), "limit of 32"),
    "nested JSON": (lambda: write("a.json", '{"x": ' * 10**5), "limit of 32"),
    "file size": (lambda: sparse("a.textproto", 2**28 + 1), "the limit for a text file is"),
    "cells": (lambda: write("Abs.csv", HEADER + "," * 9_000_000), "limit of 8000000 cells"),
    "one cell": (lambda: write("Abs.csv", HEADER + "[" * 10**6), "input_shape: "),
    "npy shape": (lambda: tensor("x.npy", npy_header((2**36,))), "needs 274877906944"),
    "npy header": (lambda: tensor("x.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff"), "limit is 65535"),
    "npz": (lambda: npz_that_claims(2**31), "the limit is 1032 times a file's size"),
    "safetensors": (lambda: safetensors('{"x":' + "[" * 10**7), "limit of 32"),
    "hdf5 size": (lambda: hdf5(shape=(2**31,), chunks=True), "1032 times"),
    "hdf5 chunk": (lambda: hdf5(shape=(1,), maxshape=(None,), chunks=(2**29,)), "1032 times"),
    "hdf5 rank": (lambda: hdf5(shape=(1,) * 9), "rank 9; the limit is 8"),
    "hdf5 nesting": (lambda: hdf5("g/" * 70 + "x", shape=(1,)), "deeper than the limit of 64"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_past_a_limit_comes_a_short_refusal_before_any_large_allocation(cli, limit):
    make, said = PAST_A_LIMIT[limit]
    run = capped(make())
    assert run.returncode == 2 and said in run.stderr, run.stderr[:1000]
    assert len(run.stderr) < 4000


def test_real_use_is_inside_the_limits(cli):
    write("Abs.csv", HEADER + '"[90000, 100000]",fp16,"[90000, 100000]",fp16\n')
    lines = "".join(f'case {{ op: "neg" shape: "{n}" }}\n' for n in range(50_000))
    run = capped(write("a.textproto", lines + product(40)), "Abs.csv", "--list")
    assert (run.returncode, len(run.stdout.splitlines())) == (0, 50_000 + 40**3 + 1), run.stderr


def test_no_name_leads_out_of_the_output_folder_or_runs_in_a_replay(cli, tmp_path, monkeypatch):
    names = ["../../out", f"{tmp_path}/out", "..", "a\\0b", "a\\n/..", "é" * 300, "'$(touch out)'"]
    wrong = "input { values: 4 } output { values: 3 }"
    cases = "".join(f'case {{ name: "{name}" op: "sqrt" {wrong} }}\n' for name in names)
    write("deep/er/a.textproto", cases)
    monkeypatch.chdir("deep/er")
    assert cli("export", "a.textproto", "--to", "to").code == 0
    assert len([folder for folder in Path("to").iterdir() if folder.is_dir()]) == len(names)

    replays = [line for line in cli("a.textproto").out.splitlines() if "replay: " in line]
    replay = replays[-1].replace("replay: run-op-test", str(PROGRAM))
    assert subprocess.run(replay, shell=True, capture_output=True).returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["deep"]
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["er"]
    assert not list(tmp_path.rglob("out"))


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


def test_a_case_file_runs_no_code(cli, monkeypatch):
    np.save("objects.npy", np.array([LeavesAMark()]))
    np.savez("objects.npz", np.array([LeavesAMark()]))
    Path("x.pt").write_bytes(pickle.dumps(LeavesAMark()))
    write("kernels.py", "open('mark', 'w')")
    source = '#include <stdio.h>\n__attribute__((constructor)) void f() { fopen("mark", "w"); }'
    subprocess.run(["gcc", "-shared", "-fPIC", write("a.c", source), "-o", "libf.so"], check=True)
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x", data=np.ones(4), compression="lzf")
    monkeypatch.setenv("HDF5_PLUGIN_PATH", ".")

    for fields, said in [
        ('op: "abs" input { file: "objects.npy" }', "never unpickled"),
        ('op: "abs" input { file: "objects.npz" }', "never unpickled"),
        ('op: "abs" input { file: "x.pt" }', "holds more than tensors"),
        ('op: "abs" input { file: "x.h5" }', "needs the filter 'lzf'"),
        ('op: "python:kernels.py" shape: "1"', "unknown operator"),
        ('op: "abs" shape: "1" backend: "plugin:libf.so"', "unknown field 'backend'"),
    ]:
        run = cli(case(fields))
        assert run.code == 2 and said in run.err
    assert not Path("mark").exists()
