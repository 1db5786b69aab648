"""Problems in the formats of KernelBench, FlashInfer, SOL-ExecBench and CANN-Bench."""

import json
import math
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest
import torch
from conftest import write
from optest._problem import Rejected
from optest._problem_files import load_problem
from optest._protocol import Reply
from safetensors.torch import save_file

CPU = torch.device("cpu")

KERNEL_BENCH = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, in_features, out_features, groups, bias_shape):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)
        self.norm = nn.GroupNorm(groups, out_features)
        self.bias = nn.Parameter(torch.randn(bias_shape))

    def forward(self, x):
        return self.norm(self.linear(x) + x) + self.bias + x.relu()

batch_size = 4096 * 16
in_features, out_features = 65536, 65536
num_groups = 64
bias_shape = (out_features,)

def get_inputs():
    return [torch.rand(batch_size, in_features)]

def get_init_inputs():
    return [in_features, out_features, num_groups, bias_shape]
"""

DEFINITION = {
    "name": "scaled_sum",
    "axes": {
        "rows": {"type": "var"},
        "width": {"type": "const", "value": 48},
        "half": {"type": "expr", "expression": "width // 2"},
    },
    "inputs": {
        "x": {"shape": ["rows", "width"], "dtype": "float16"},
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"y": {"shape": ["rows", "half"], "dtype": "float16"}},
    "reference": "def run(x, scale):\n    a, b = x.float().chunk(2, 1)\n    return (a + b) * scale",
}
WORKLOAD = {
    "axes": {"rows": 77},
    "inputs": {"x": {"type": "random"}, "scale": {"type": "scalar", "value": 0.3}},
    "tolerance": {"max_atol": 1e9},
}

PROTO = """
operator:
  name: TakeRows
  inputs: [{name: table}, {name: indices}, {name: bias}]
  outputs: [{name: y}]
  schema: take_rows(Tensor table, float scale, Tensor indices, Tensor? bias=None) -> Tensor y
"""
CASES = """
cases:
- {case_id: 1, input_shape: [[8192, 1027], [4096], [1027]], dtype: [float32, int32, float32],
   attrs: {scale: 1e-2}, value_range: [[-2, 2], [0, 8191], [3, 4]]}
- {case_id: 7, input_shape: [[100, 8], [30], null], dtype: [float16, int64, null],
   attrs: {scale: 2.0}, value_range: [[-inf, inf], [0, 99], null]}
"""
GOLDEN = """
def take_rows(table, scale, indices, bias=None):
    return table[indices.long()] * scale + (0 if bias is None else bias)

def get_input(table, indices, bias, **attributes):
    return [table, indices.sort().values, bias]
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))


def definition(**changes):
    return write("p/definition.json", json.dumps({**DEFINITION, **changes}))


def workloads(*rows):
    return write("w.jsonl", "\n".join(map(json.dumps, rows)))


def task(**changes):
    for name, text in {"proto": PROTO, "cases": CASES, **changes}.items():
        write(f"task/{name}.yaml", text)
    return write("task/golden.py", GOLDEN).parent


def load(path, workloads=None):
    return load_problem(str(path), None, workloads and str(workloads))


def usual(problem, dtype):
    return {size.name: size.usual for size in problem.sizes_for(dtype)}


def kernel_of(problem, path, dtype):
    return problem.kernel(*problem.load_kernel(path, None), dtype, usual(problem, dtype), CPU)


def error_of(action):
    with pytest.raises(Reply) as raised:
        action()
    assert raised.value.message["status"] == "invalid"
    return str(raised.value)


def test_kernel_bench_sizes_shrink_and_what_depends_on_them_follows():
    problem = load(write("p.py", KERNEL_BENCH))
    # The residual sum ties the two widths.
    assert problem.given == [{"batch_size": 65536, "in_features": 65536, "num_groups": 64}]
    assert max(usual(problem, torch.float32).values()) <= 256
    sizes = {"batch_size": 3, "in_features": 10, "num_groups": 5}
    model = problem.reference(torch.float16, sizes)
    assert model(*problem.inputs(torch.float16, sizes)).shape == (3, 10)
    assert model.bias.shape == (10,) and model.bias.dtype == torch.float16


def test_the_sizes_that_a_kernel_bench_answer_copied_follow_too():
    problem = load(write("p.py", KERNEL_BENCH))
    answer = "in_features, num_groups = 65536, 7\ndef ModelNew(x): return in_features, num_groups"
    found, module = problem.load_kernel(write("answer.py", answer), None)
    for width in (10, 20):
        sizes = {"batch_size": 3, "in_features": width, "num_groups": 5}
        assert problem.kernel(found, module, torch.float32, sizes, CPU)(None) == (width, 7)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_definition_and_its_workloads_however_they_were_saved(encoding):
    other = {"definition": "other", "workload": {"axes": {"n": 1}}}
    trace = {"definition": "scaled_sum", "workload": {**WORKLOAD, "axes": {"rows": 5}}}
    path, rows = definition(), workloads(WORKLOAD, other, trace)
    for file in (path, rows):
        file.write_text(file.read_text().replace("\n", "\r\n\r\n"), encoding)
    problem = load(path.parent, rows)
    assert problem.given == [{"rows": 77, "scale": 0.3}, {"rows": 5, "scale": 0.3}]
    assert "1 of the workloads are skipped; w.jsonl:3 is for other" in problem.notes
    x, scale = problem.inputs(torch.float16, problem.given[0])
    (y,) = problem.reference(torch.float16, problem.given[0])(x, scale)
    assert (x.shape, scale, y.shape, y.dtype) == ((77, 48), 0.3, (77, 24), torch.float16)


def test_constraints_define_axes_and_reject_sizes():
    axes = {**DEFINITION["axes"], "rows": {"type": "var"}, "pairs": {"type": "var"}}
    problem = load(definition(axes=axes, constraints=["rows == 2 * pairs", "pairs % 2 == 0"]))
    assert problem.inputs(torch.float16, {"pairs": 6})[0].shape == (12, 48)
    with pytest.raises(Rejected, match="pairs % 2 == 0"):
        problem.inputs(torch.float16, {"pairs": 3})


def test_huge_constant_axes_shrink_unless_the_reference_asserts_them():
    axes = {**DEFINITION["axes"], "width": {"type": "const", "value": 2**18}}
    problem = load(definition(axes=axes))
    assert usual(problem, torch.float16)["width"] < 2**18
    assert problem.given == [{"width": 2**18}] and problem.kernel_may_fix_sizes
    strict = DEFINITION["reference"].replace(":\n", ":\n    assert x.shape[1] == 2**18\n")
    assert "width" not in usual(load(definition(axes=axes, reference=strict)), torch.float16)


def test_stored_and_custom_inputs():
    stored = torch.arange(96).view(2, 48).half()
    save_file({"key": stored}, "x.safetensors")
    x = {"type": "safetensors", "path": "x.safetensors", "tensor_key": "key"}
    rows = [{"axes": {"rows": n}, "inputs": {**WORKLOAD["inputs"], "x": x}} for n in (2, 3)]
    problem = load(definition(), workloads(*rows))
    assert torch.equal(problem.inputs(torch.float16, {"workload": 1})[0], stored)
    assert "must be" in error_of(lambda: problem.inputs(torch.float16, {"workload": 2}))

    make = (
        "\ndef make(axes, device):\n    return {'x': torch.full((axes['rows'], 48), axes['scale'])}"
    )
    path = definition(
        reference=f"import torch\n{DEFINITION['reference']}{make}", custom_inputs_entrypoint="make"
    )
    rows = workloads({**WORKLOAD, "inputs": {**WORKLOAD["inputs"], "x": {"type": "custom"}}})
    x, _ = load(path, rows).inputs(torch.float16, {"rows": 3, "scale": 0.5})
    assert torch.equal(x, torch.full((3, 48), 0.5))


def test_the_dialect_of_flashinfer():
    init = """
        import torch
        def _init(*, rows, device="cuda"):
            x = torch.ones(rows, 48, device=device).half()
            return {"residual": 5 * x, "input": x}
    """
    tensor = {"shape": ["rows", "width"], "dtype": "float16"}
    problem = load(
        definition(
            inputs={"hidden": tensor, "residual": tensor},
            outputs={"y": {**tensor, "param": "input"}, "sum": {**tensor, "param": "residual"}},
            reference="def _two(x): return x * 2\ndef _f(hidden, residual): return _two(hidden)",
            init=textwrap.dedent(init),
        )
    )
    assert any("not judged" in note and "sum" in note for note in problem.notes)
    hidden, residual = problem.inputs(torch.float16, {"rows": 2})
    assert hidden.mean() == 1 and residual.mean() == 5
    in_place = write("k.py", "def run(x, residual):\n    residual += x\n    x *= 2")
    (y,) = kernel_of(problem, in_place, torch.float16)(hidden, residual)
    assert y.mean() == 2 and hidden.mean() == 1 and residual.mean() == 5


def solution(source, entry_point="main.py::go", path="main.py"):
    sources = [{"path": path, "content": source}, {"path": "halves.py", "content": "N = 2"}]
    return write("s.json", json.dumps({"spec": {"entry_point": entry_point}, "sources": sources}))


def test_a_solution_is_unpacked_once_and_again_if_the_copy_was_changed(tmp_path):
    def unpacked():
        found, module = load(definition()).load_kernel(solution("def go(): return 5"), None)
        assert found() == 5
        return Path(module.__file__)

    first = unpacked()
    assert unpacked() == first and len(list(tmp_path.glob("optest-solution-*"))) == 1
    first.write_text("def go(): return 6")
    assert unpacked() != first


def test_a_cann_case_shrinks_and_keeps_its_form():
    problem = load(task())
    assert (problem.name, problem.dtypes) == ("take_rows", ["float32", "float16"])
    assert problem.given_for(torch.float16) == [{"case": 7, "shapes": "given"}]
    table, scale, indices, bias = problem.inputs(torch.float32, usual(problem, torch.float32))
    assert table.numel() < 2**13 and table.shape[1] == len(bias) and len(bias) % 2 == 1
    assert scale == 0.01 and 3 <= bias.min() <= bias.max() <= 4
    assert (
        indices.dtype == torch.int32 and indices.max() < len(table) and (indices.diff() >= 0).all()
    )
    table, _, _, bias = problem.inputs(torch.float16, {"case": 7, "shapes": "given"})
    assert table.shape == (100, 8) and table.max() == math.inf and bias is None


def with_inputs(**inputs):
    return workloads({**WORKLOAD, "inputs": inputs})


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda: load(write("d.json", "")), "d.json: the file is empty"),
        (lambda: load(write("d.json", '{\n"name": ,}')), "d.json:2: not JSON"),
        (lambda: load(write("d.json", "[" * 10**6)), "nested too deeply"),
        (lambda: load(write("d.json", "[]")), "expected a mapping"),
        (lambda: load(write("d.json", "version https://git-lfs")), "git lfs pull"),
        (lambda: load(solution("")), "goes after --kernel"),
        (lambda: load(definition(reference=None)), "has no `reference`"),
        (lambda: load(definition(reference="\nimport absent_module")), 'reference", line 2'),
        (lambda: load(definition(reference="def run(:")), "SyntaxError"),
        (lambda: load(definition(axes=[])), "`axes` must be a mapping"),
        (lambda: load(definition(axes={})), "inputs.x: its shape names `rows`"),
        (
            lambda: load(definition(axes={"a": {"type": "expr", "expression": "a"}})),
            "can't be comp",
        ),
        (lambda: load(definition(inputs={"x": {"dtype": "fp16"}})), "no type `fp16`"),
        (lambda: load(definition(custom_inputs_entrypoint="make")), "defines no `make`"),
        (lambda: load(definition(), "absent.jsonl"), "can't read absent.jsonl"),
        (lambda: load(definition(), workloads(WORKLOAD, {"axes": {}})), "w.jsonl:2: it gives no"),
        (lambda: load(definition(), workloads({"axes": {"rows": "7"}})), "must be an integer"),
        (lambda: load(definition(), with_inputs(z={"type": "random"})), "no input `z`"),
        (lambda: load(definition(), with_inputs(x={"type": "zeros"})), "`zeros` is not random"),
        (
            lambda: load(
                definition(),
                with_inputs(x={"type": "safetensors", "path": "gone", "tensor_key": "x"}),
            ),
            "needs gone, which is not there",
        ),
        (lambda: load(definition()).load_kernel(solution("", "k.cu::run"), None), "is not Python"),
        (lambda: load(definition()).load_kernel(solution("", path="../k.py"), None), "outside"),
        (lambda: load(write("p.py", KERNEL_BENCH), workloads(WORKLOAD)), "--workloads"),
        (lambda: load(write("p.py", "def get_inputs(): ...")), "defines get_init_inputs()"),
        (lambda: load(Path()), "it has no proto.yaml"),
        (lambda: load(task(cases="cases: [")), "not YAML"),
        (lambda: load(task(cases="cases: []")), "lists no case"),
        (lambda: load(task(cases="a: !!python/object/apply:os.getcwd []")), "not YAML"),
        (lambda: load(task(cases=CASES.replace("int64", "int63"))), "case 7: PyTorch has no type"),
        (lambda: load(task(cases=CASES.replace("[30]", "[3.5]"))), "[3.5] is no shape"),
        (lambda: load(task(cases=CASES.replace("[3, 4]", "[4, 3]"))), "is no value_range"),
        (lambda: load(task(cases=CASES.replace("scale: 2.0", ""))), "case 7 gives no `scale`"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_the_place(action, text):
    assert text in error_of(action)


def test_kernel_bench_end_to_end(cli):
    problem = write("p.py", KERNEL_BENCH)
    answer = KERNEL_BENCH.replace("class Model", "class ModelNew")
    right = write("right.py", answer.replace("x.relu()", "x.clamp(min=0)"))
    run = cli("check", "--reference", problem, "--kernel", right)
    assert run.code == 0 and run.totals[0] > 20, run.out + run.err
    # On the problem's own torch.rand, this is no different.
    wrong = write("wrong.py", answer.replace("x.relu()", "x"))
    run = cli("check", "--reference", problem, "--kernel", wrong, "--budget", "0")
    assert run.code == 1, run.out + run.err


@pytest.mark.parametrize(("factor", "code"), [("1", 0), ("1.002", 1)])
def test_a_solution_that_is_passed_its_output_end_to_end(cli, factor, code):
    source = f"""
        from halves import N
        def go(x, scale, y):
            y.copy_(x.float().unflatten(1, (N, -1)).sum(1) * scale * {factor})
    """
    files = ("--workloads", workloads(WORKLOAD), "--kernel", solution(textwrap.dedent(source)))
    run = cli("check", "--reference", definition(), *files, "--budget", "0")
    assert run.code == code and sum(run.totals[:2]) > 10, run.out + run.err


@pytest.mark.parametrize(("kernel", "code"), [("reference", 0), ("k.py", 1)])
def test_cann_bench_end_to_end(cli, kernel, code):
    write("k.py", "def take_rows(table, scale, indices, bias): return table[indices] * scale")
    run = cli("check", "--reference", task(), "--kernel", kernel, "--budget", "0")
    assert run.code == code and run.totals[0] > 0, run.out + run.err


def test_a_problem_is_not_run_for_lying_in_a_folder_of_cases(cli):
    trap = "open('ran', 'w')\n"
    definition(reference=trap + DEFINITION["reference"])
    write(task() / "golden.py", trap + GOLDEN)
    write("p/problem.py", trap + KERNEL_BENCH)
    for folder in ("p", "task"):
        assert cli(folder).code == 2
    assert not Path("ran").exists()


def test_what_a_generator_derives_from_a_size_follows_it():
    source = KERNEL_BENCH + "\nwidths = tuple(batch_size for _ in range(2))\n"
    source = source.replace("rand(batch_size,", "rand(widths[0],")
    problem = load(write("problem.py", source))
    for batch in (3, 5):
        sizes = {**usual(problem, torch.float32), "batch_size": batch}
        assert len(problem.inputs(torch.float32, sizes)[0]) == batch


def test_a_derived_axis_may_call_a_function():
    axes = {**DEFINITION["axes"], "rows": {"type": "expr", "expression": "max(width, 50)"}}
    problem = load(definition(axes=axes))
    assert len(problem.inputs(torch.float16, usual(problem, torch.float16))[0]) == 50
