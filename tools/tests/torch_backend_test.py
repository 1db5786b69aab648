"""torch:DEVICE, on the CPU."""

import re

from conftest import ROOT, read_report, write
from optest._torch_kernels import KERNELS

# Ordinary data, for each operator that takes more than a shape.
SPECIAL = {
    "cast": 'attr: "to=float16"',
    "dynamic_quantize": 'attr: "to=int8"',
    "mx_quantize": 'attr: "to=float8_e4m3fn"',
    "moe_gate": 'attr: "k=5"',
    "group_norm": 'attr: "groups=3"',
    "one_hot": 'attr: "num_classes=7"',
    "topk": 'attr: "k=5"',
    "full": 'attr: "value=0.1"',
    "transpose": 'attr: "perm=1,0"',
    "reshape": 'attr: "shape=-1,3"',
    "broadcast_to": 'attr: "shape=2,33,33"',
    "pad": 'attr: ["before=1,2", "after=3,0", "value=7"]',
    "slice": 'attr: ["starts=1,-2", "ends=30,3", "steps=2,-3"]',
    "view": 'attr: ["shape=8,8", "offsets=30,3"]',
    "assemble": 'attr: "offsets=0,0"',
    "uniform": 'attr: ["key=0xfedcba9876543210", "counter=0xfffffffffffffff0,1"]',
    "normal": 'attr: ["key=1", "counter=2,3"]',
}
WHOLE = {
    "add_rms_norm": 'shape: "33x9, 33x9, 9"',
    "arange": 'attr: ["start=3", "stop=99", "step=7"]',
    "fake_quant_with_min_max_vars_per_channel": 'shape: "33x9, 9, 9"',
    "cache_write": 'shape: "5x4x9, 11x9, 11"',
    "attention": 'shape: "1x2x9x8"',
    "paged_attention": 'shape: "3x4x8, 9x5x2x8, 9x5x2x8, 3x2, 3"',
    "rope": 'shape: "2x3x7x8, 2x7x3, 2x7x3"',
    "swiglu": 'shape: "33x34"',
    "geglu": 'shape: "33x34"',
    "quantize": 'shape: "33x9, 9" attr: "to=int8"',
    "dequantize": 'shape: "33x9, 9"',
    "scaled_matmul": 'shape: "33x9, 9x5, 33, 5" attr: "out_dtype=float32"',
    "grouped_matmul": 'shape: "33x9, 3x9x5, 3"',
    "cross_entropy": 'shape: "33x9, 33"',
    "index_add": 'shape: "33x9, 5, 5x9"',
    "index_put": 'shape: "33x9, 5x9, 5"',
    "conv2d": 'shape: "2x3x9x9, 4x3x2x2"',
    "max_pool2d": 'shape: "2x3x9x9" attr: "window=2,3"',
    "avg_pool2d": 'shape: "2x3x9x9" attr: "window=2,3"',
    "rms_norm_backward": 'shape: "33x9, 33x9, 9"',
    "layer_norm_backward": 'shape: "33x9, 33x9, 9"',
}


def operators(cli):
    return re.findall(r"^  (\w+)\(", cli("list").out, re.MULTILINE)


def test_every_operator_is_mapped(cli):
    assert sorted(operators(cli)) == sorted(KERNELS)


def test_every_mapping_passes_in_float32(cli):
    names = operators(cli)
    fields = {name: WHOLE.get(name, f'shape: "33x33" {SPECIAL.get(name, "")}') for name in names}
    cases = "".join(f'case {{ op: "{name}" {rest} }}\n' for name, rest in fields.items())
    run = cli(write("a.textproto", cases), "--backend", "torch:cpu")
    assert run.totals == (len(names), 0, 0), run.out + run.err
    assert all("device_seconds" in case for case in read_report("optest-report.pb")["cases"])


def test_the_smoke_suite_passes(cli):
    run = cli(ROOT / "cases/smoke", "--backend", "torch:cpu")
    assert run.code == 0 and run.totals[2] == 0, run.out


def test_a_wrong_result_fails(cli):
    write("a.textproto", 'case { op: "sqrt" input { values: 4 } output { values: 3 } }')
    assert cli("a.textproto", "--backend", "torch:cpu").code == 1


def test_a_device_that_is_not_there_is_no_wrong_kernel(cli):
    run = cli(ROOT / "cases/smoke", "--backend", "torch:cuda:99")
    assert run.code == 2 and "can't use the device cuda:99" in run.err
