"""Several outputs, optional ones and written arguments, through every way in.

The operator is the example add_to_rows(table!, x) -> before?.
"""

import json
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import ROOT, read_report, write

PROGRAM = ROOT / "build/bin/own-operators"
CASE = 'op: "add_to_rows" shape: "5x37, 37"'
BACKEND = ["--backend", "python:kernels.py"]


@pytest.fixture
def own(cli):
    return lambda *arguments: cli(*arguments, program=PROGRAM)


def define(body, parameters="table, x"):
    write("kernels.py", f"import numpy as np\ndef add_to_rows({parameters}):\n  {body}\n")


def cases(*extras):
    return write("cases.textproto", "".join(f"case {{ {CASE} {extra} }}\n" for extra in extras))


ABSENT = 'output {} output { shape: "none" }'
STRIDED = 'layout: "transposed" output {} output { layout: "padded" }'


def test_check_passes_on_the_model_and_varies_sizes_and_absence(own):
    run = own("check", "--op", "add_to_rows", "--report", "r.textproto")
    assert run.code == 0, run.out + run.err
    names = [case["name"][0] for case in read_report("r.textproto")["cases"]]
    for part in ("/1x37,37/", "/5x1025,1025/", "/out.before=none"):
        assert any(part in name for name in names), part


@pytest.mark.parametrize(
    ("parameters", "body"),
    [
        ("table, x", "old = table.copy(); table += x; return old"),
        ("table, x", "old = table.copy(); table += x; return table, old"),
        ("table, x", "table += x"),
        ("table, x, out", "out is None or np.copyto(out, table); table += x"),
    ],
)
def test_each_way_to_give_the_outputs_passes(own, parameters, body):
    define(body, parameters)
    run = own(cases("", ABSENT, STRIDED), *BACKEND)
    assert run.totals == (3, 0, 0), run.out + run.err


@pytest.mark.parametrize(
    ("body", "output", "said"),
    [
        ("old = table.copy(); table -= x; return old", "table", "outputs are wrong"),
        ("table += x; return table.copy()", "before", "outputs are wrong"),
        ("return table.copy()", "table", "outputs are wrong"),
        ("table += x; return table[1:]", "before", "returned float32[4, 37]"),
        ("table += x; return table.astype('f2')", "before", "returned float16[5, 37]"),
        (
            "old = table.copy(); table += x; "
            "np.lib.stride_tricks.as_strided(table, (6, 37))[5, 0] = 0; return old",
            "table",
            "the kernel wrote",
        ),
    ],
)
def test_a_failure_names_its_output(own, body, output, said):
    define(body)
    run = own(cases(""), *BACKEND, "--report", "r.textproto")
    assert run.code == 1 and f"output `{output}`: " in run.out and said in run.out, run.out
    assert read_report("r.textproto")["cases"][0]["output"] == [output]


def test_other_inputs_stay_protected_and_extra_values_fail(own):
    define("table += x; x[0] = 0")
    assert "changed its input x" in own(cases(""), *BACKEND).out
    define("table += x; return x, x, x")
    run = own(cases(""), *BACKEND)
    assert run.code == 1 and "returned 3 values; expected before" in run.out


def test_a_failure_is_shrunk_by_its_sizes_and_replays(own):
    define("old = table.copy(); table[:, :32] += x[:32]; return old")
    run = own("check", "--op", "add_to_rows", *BACKEND)
    assert run.code == 1 and "add_to_rows/float32/1x33,33" in run.out, run.out
    assert own(next(Path("failures").glob("*.textproto")), *BACKEND).code == 1


def test_timing_finds_the_written_argument_as_it_was(own):
    define("assert np.abs(table).max() < 8; table += x")
    run = own(cases(""), *BACKEND, "--perf", "--perf-seconds", "0.1", "--peak-gbps", "1",
              "--peak-gflops", "1")  # fmt: skip
    assert run.totals == (1, 0, 0), run.out + run.err


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ("output {} output {} output {}", "add_to_rows has 2: table, before"),
        ('output { shape: "none" }', "output `table` can't be left out"),
        ('output { layout: "padded" }', "output `table` is an argument"),
        ("output {} output { values: [1, 2] }", "output `before`: 2 values don't fill"),
    ],
)
def test_wrong_outputs_in_a_case_file_are_errors(own, extra, said):
    run = own(cases(extra))
    assert run.code == 2 and said in run.out + run.err, run.out + run.err


def test_compare_takes_each_output_in_turn_and_saves_a_golden(own):
    table, x = np.float32([[1, 2], [3, 4]]), np.float32([10, 20])
    for name, value in {"t": table, "x": x, "sum": table + x}.items():
        np.save(name, value)

    def compare(*outputs, flags=()):
        given = [word for name in outputs for word in ("--output", f"{name}.npy")]
        inputs = ["--input", "t.npy", "--input", "x.npy"]
        return own("compare", "--op", "add_to_rows", *inputs, *given, *flags)

    assert compare("sum").code == 0
    wrong = compare("sum", "sum")
    assert wrong.code == 1 and "output `before`" in wrong.out
    misshapen = compare("sum", "x")
    assert misshapen.code == 2 and "for its output `before`" in misshapen.err
    assert compare("sum", "t", "t").code == 2

    assert compare("sum", "t", flags=["--save", "saved"]).code == 0
    assert own("saved.textproto").totals == (1, 0, 0)
    with h5py.File("saved.h5", "r+") as golden:
        golden["output_before"][0, 0] = 7
    run = own("saved.textproto")
    assert run.code == 1 and "output `before`" in run.out


def test_outputs_go_out_and_come_back_as_files(own):
    assert own("export", cases(""), "--to", "board").code == 0
    (entry,) = json.loads(Path("board/manifest.json").read_text())["cases"]
    assert [(o["name"], o.get("writes")) for o in entry["outputs"]] == [
        ("table", 0),
        ("before", None),
    ]
    for output in entry["outputs"]:
        golden = np.load(Path("board", output["golden"]["file"]))
        np.save(Path("board", output["output"]["file"]), golden.astype("f4"))
    assert own("cases.textproto", "--backend", "files:board").totals == (1, 0, 0)

    before = Path("board", entry["outputs"][1]["output"]["file"])
    for value, code in ((np.zeros((5, 37), "f4"), 1), (np.zeros(3, "f4"), 2)):
        np.save(before, value)
        run = own("cases.textproto", "--backend", "files:board")
        assert run.code == code and "output `before`" in run.out + run.err


LOOSE_TABLE = "old = table.copy(); table += x; table *= 1 + 1e-6 * np.sin(table); "


def test_each_output_has_its_severity_in_every_rendering(own):
    define(LOOSE_TABLE + "return -old")
    run = own(cases(""), *BACKEND, "--report", "r.pb")
    assert run.out.splitlines()[0].endswith("wrong, in the output `before`")
    assert "table: imprecise" in own("report", "r.pb", "--csv", "-").out
    assert "in the output `before`" in own("report", "r.pb", "--junit", "-").out
    markdown = own("report", "r.pb", "--markdown", "-").out
    assert re.search(r"output table +\| imprecise", markdown), markdown
    assert re.search(r"output before +\| wrong", markdown)


@pytest.mark.parametrize("baseline", ["base.pb", "base.textproto"])
def test_the_gate_sees_a_second_output_fail_behind_the_first(own, baseline):
    define("old = table.copy(); table += x; return -old")
    own(cases(""), *BACKEND, "--report", "one.pb")
    own("gate", "--baseline", baseline, "one.pb", "--update")
    assert own("gate", "--baseline", baseline, "one.pb").code == 0
    define(LOOSE_TABLE + "return -old")
    own(cases(""), *BACKEND, "--report", "both.pb")
    run = own("gate", "--baseline", baseline, "both.pb")
    assert run.code == 1 and "output `table`: passed -> failed" in run.out, run.out


def test_an_output_under_anothers_name_is_refused(cli):
    case = 'case { op: "topk" shape: "3" attr: "k=1" output { name: "indices" values: [2] } }'
    run = cli(write("c.textproto", case))
    assert run.code == 2 and "outputs go by position" in run.err
