"""`check` makes and shrinks calls whose shapes are related and whose indices must be valid."""

import json
import re
from pathlib import Path

import pytest
from conftest import ROOT, write

PROGRAM = ROOT / "build/bin/grouped-lookup"

KERNEL = """
import json
import numpy as np

def grouped_lookup(tables, index, scale):
    (groups, length), heads = tables.shape, len(index)
    legal = heads % groups == 0 and 0 <= index.min() and index.max() < length and scale.min() > 0
    with open("calls", "a") as calls:
        print(json.dumps([bool(legal), groups, heads // groups, length]), file=calls)
    head = np.arange(heads)[:, None]
    return scale[head] * tables[{group}, {position}]
"""


def check(cli, group="head // (heads // groups)", position="index"):
    write("k.py", KERNEL.format(group=group, position=position))
    run = cli("check", "--op", "grouped_lookup", "--backend", "python:k.py", program=PROGRAM)
    calls = [json.loads(line) for line in Path("calls").read_text().splitlines()]
    assert all(legal for legal, *_ in calls)
    return run, [sizes for _, *sizes in calls]


def test_each_size_is_varied(cli):
    run, sizes = check(cli)
    assert run.code == 0 and "dropped" not in run.out, run.out + run.err
    for values in zip(*sizes, strict=True):
        assert {1, 2, 7, 64} <= set(values)


@pytest.mark.parametrize(
    ("fault", "shapes"),
    [
        ({"group": "head % groups"}, r"2x1,4x1,4"),
        ({"position": "np.minimum(index, 15)"}, r"1x17,1x\d+,1"),
    ],
)
def test_a_failure_shrinks_to_the_least_legal_call(cli, fault, shapes):
    run, _ = check(cli, **fault)
    assert run.code == 1
    (saved,) = Path("failures").glob("*.textproto")
    again = cli(saved, "--backend", "python:k.py", program=PROGRAM)
    assert again.totals == (0, 1, 0) and re.search(f"float32/{shapes}\\b", again.out), again.out
