"""export, a board that we stand in for, and files:DIR."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import write

CASES = """case { name: "../../out" op: "sum" dtype: ["float16", "int16"] shape: "5x33"
                  attr: "axis=0" layout: "transposed" }
           case { op: "add" shape: "2, 3" expect_error: "shape" }"""


def load(entry):
    path, _, name = entry["file"].partition(":")
    if name:
        with h5py.File(Path("board", path)) as file:
            return file[name][()]
    if path.endswith(".npy"):
        return np.load(Path("board", path))
    return np.fromfile(Path("board", path), entry["dtype"]).reshape(entry["shape"])


def run_on_board(error=0):
    outputs = []
    for case in json.loads(Path("board/manifest.json").read_text())["cases"]:
        x = load(case["inputs"][0])
        exact = x.sum(case["attributes"]["axis"], case["golden"]["dtype"])
        assert (load(case["golden"]) == exact).all()
        y, path = (exact + error).astype(x.dtype), Path("board", case["output"]["file"])
        if path.suffix == ".h5":
            with h5py.File(path, "w") as file:
                file["y"] = y
        else:
            (y.tofile if path.suffix == ".bin" else lambda to, y=y: np.save(to, y))(path)
        outputs.append(path)
    return outputs


@pytest.fixture
def export(cli):
    write("a.textproto", CASES)
    return lambda *flags: cli("export", "a.textproto", "--to", "board", *flags).code


@pytest.fixture
def judge(cli):
    return lambda *flags: cli("a.textproto", "--backend", "files:board", *flags)


@pytest.mark.parametrize("form", ["npy", "bin", "h5"])
def test_outputs_come_back_and_are_judged(export, judge, form):
    assert export("--format", form) == 0
    assert sorted(path.name for path in Path().iterdir()) == ["a.textproto", "board"]
    run_on_board()
    assert judge().totals == (2, 0, 1)
    run_on_board(error=1)
    assert judge().totals == (0, 2, 1)


def test_a_missing_output_fails_and_a_misshapen_one_is_an_error(export, judge):
    export("--format", "bin")
    assert "no output.npy" in judge().out and judge().code == 1
    run_on_board()[0].write_bytes(b"short")
    assert judge().code == 2 and "holds 5 bytes" in judge().err


def test_an_output_from_other_inputs_fails(export, judge):
    export()
    run_on_board()
    export()  # The same inputs again spoil nothing.
    assert judge().code == 0
    assert "exported with other inputs" in judge("--seed", 1).out
    export("--seed", 1)
    assert "left from other inputs" in judge("--seed", 1).out
    run_on_board()
    assert judge("--seed", 1).code == 0
