"""ONNX tensors, mlu-ops' binary cases and PyPTO's JSON tables. The samples are our own."""

import json
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from conftest import write
from narrow_files_test import decodes_to, packed


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def message(*fields):
    """Protobuf's wire format, from pairs of a field's number and its value."""
    data = b""
    for number, value in fields:
        if isinstance(value, bytes):
            data += varint(number << 3 | 2) + varint(len(value)) + value
        elif isinstance(value, np.float32):
            data += varint(number << 3 | 5) + value.tobytes()
        elif isinstance(value, float):
            data += varint(number << 3 | 1) + struct.pack("<d", value)
        else:
            data += varint(number << 3) + varint(int(value))
    return data


@pytest.mark.parametrize(
    ("code", "dtype", "field", "entries"),
    [
        (1, np.float32, 4, list),
        (3, np.int8, 5, list),
        (7, np.int64, 7, list),
        (12, np.uint32, 11, list),
        (10, np.float16, 5, lambda x: x.view(np.uint16)),
        (17, ml_dtypes.float8_e4m3fn, 5, lambda x: x.view(np.uint8)),
        (22, ml_dtypes.int4, 5, packed),
    ],
)
def test_an_onnx_tensor_with_raw_data_or_a_typed_field(cli, code, dtype, field, entries):
    x = np.array([-3, 0, 7]).astype(dtype)
    raw = (packed(x) if dtype is ml_dtypes.int4 else x).tobytes()
    for data in ([(9, raw)], [(field, entry) for entry in entries(x)]):
        Path("x.pb").write_bytes(message((1, 1), (1, 3), (2, code), (8, b"name"), *data))
        assert decodes_to(cli, "x.pb", x.reshape(1, 3)).code == 0
        assert decodes_to(cli, "x.pb", x[::-1].reshape(1, 3)).code == 1


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (message((1, 2), (2, 1), (9, bytes(8)))[:-1], "is cut short"),
        (message((1, 2), (2, 1), (9, bytes(4))), "float32[2] needs 8"),
        (message((1, 2), (2, 14), (9, bytes(16))), "data type 14, which is not supported"),
        (message((1, 2), (2, 1), (14, 1)), "keeps its data in another file"),
    ],
)
def test_a_bad_onnx_tensor_is_told_why(cli, data, error):
    Path("x.pb").write_bytes(data)
    run = decodes_to(cli, "x.pb", [0, 0])
    assert run.code == 2
    assert error in run.err


def test_a_raw_file_may_still_end_in_pb(cli):
    np.float32([1, 2]).tofile("x.pb")
    assert decodes_to(cli, "x.pb:float32:2", [1, 2]).code == 0


def mlu_tensor(*data, dtype=2):
    return message((1, b"x"), (2, message((1, 2))), (4, dtype), *data)


def mlu_values(*values):
    return mlu_tensor(*((7, np.float32(value)) for value in values))


def mlu_abs(x, y, *rest):
    diff1_against_a_gpu = message((1, 6), (2, 0.003), (7, 2))
    return message(*rest, (5, b"abs"), (6, x), (7, y), (10, diff1_against_a_gpu))


def test_a_folder_runs_binary_mlu_ops_cases_and_passes_over_other_pb_files(cli):
    on_cpu = (3, 1)
    files = {
        "right": mlu_abs(mlu_values(1, -2), mlu_values(1, 2)),
        "wrong": mlu_abs(mlu_values(1, -2), mlu_values(1, 3)),
        "device_wins": mlu_abs(mlu_values(1, -2), mlu_values(1, 3), on_cpu),
        "drawn": mlu_abs(mlu_tensor((10, message((1, 7)))), mlu_tensor(), on_cpu),
        "new_type": mlu_abs(mlu_tensor(dtype=99), mlu_tensor()),
        "compressed": mlu_abs(mlu_tensor((11, b"data")), mlu_tensor(), on_cpu),
        "tensor": message((1, 2), (2, 1), (9, bytes(8))),
    }
    write("cases/data.zst", "")
    for name, data in files.items():
        Path(f"cases/{name}.pb").write_bytes(data)
    run = cli("cases", "--report", "cases/report.pb")
    assert (run.code, run.totals) == (1, (3, 1, 2)), run.out + run.err
    assert [line for line in run.out.splitlines() if "FAIL" in line and "/wrong-" in line]
    assert "the type number 99 is not supported" in run.out
    assert "data.zst is compressed" in run.out
    listed = cli("cases", "--list")
    assert (listed.code, listed.err) == (0, "")
    assert "/uniform(-1,1)/drawn-" in listed.out  # mlu-ops' default bounds

    Path("cases/right.pb").write_bytes(files["right"][:-3])
    run = cli("cases", "--list")
    assert run.code == 2
    assert "right.pb: is an mlu-ops case that is damaged" in run.err


def pypto_entry(name, shape, low=-1):
    tensor = {"name": "t", "dtype": "fp32", "format": "ND", "need_trans": False}
    return {
        "case_name": name,
        "operation": "Sum",
        "input_tensors": [{**tensor, "shape": shape, "data_range": {"min": low, "max": 1.5}}],
        "output_tensors": [{**tensor, "shape": [shape[0], 1]}],
        "params": {"dims": [1], "keepDim": True},
    }


def test_pyptos_json_runs_beside_its_table_and_a_case_in_both_runs_once(cli):
    columns = "case_name,input_shape,input_dtype,input_datarange,output_shape,output_dtype"
    row = 'both,"[2, 3]",fp32,"[-1, 1.5]","[2, 1]",fp32,[1],True'
    write("cases/Sum_st_test_cases.csv", f"{columns},dims,keepDim\n{row}\n")
    entries = [pypto_entry("both", [2, 3]), pypto_entry("json_only", [4, 5])]
    path = write("cases/Sum_st_test_cases.json", json.dumps({"test_cases": entries}))
    run = cli("cases")
    assert (run.code, run.totals) == (0, (2, 0, 0)), run.out + run.err

    entries += [pypto_entry("bad_range", [4, 5], low="low"), {"case_name": "bare"}, 3]
    write(path, json.dumps({"test_cases": entries}))
    run = cli("cases")
    assert (run.code, run.totals) == (2, (2, 0, 0))
    for error in ("bad_range: input_datarange: ", "bare: ", "entry 4: is no object"):
        assert f"{path}: {error}" in run.err
