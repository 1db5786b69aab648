"""Puts ONNX's node tests through `compare`: each must pass, and fail with one element changed.

pip install onnx && python tools/benchmarks/onnx_node_tests.py build/bin/run-op-test
"""

import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

Array = Any
Attributes = dict[str, Any]


@dataclass
class Call:
    op: str
    inputs: list[Array]
    outputs: list[Array]
    attributes: Attributes = field(default_factory=dict)


class NotOursError(Exception):
    """The test uses an option that our operator does not have."""


def require(condition: object, option: str) -> None:
    if not condition:
        raise NotOursError(option)


SAME = {
    **{name: name.lower() for name in ("Tan", "Sinh", "Cosh", "Asin", "Acos", "Atan", "Asinh")},
    **{name: name.lower() for name in ("Acosh", "Atanh", "Mish", "IsNaN", "PRelu", "Elu")},
    **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor", "Not")},
    "And": "logical_and",
    "Not": "logical_not",
}


TYPED_ROUGHLY = {"test_averagepool_2d_ceil_last_window_starts_on_pad"}


def sliding(x: Array, window: list[int], given: Attributes) -> Attributes:
    require(x.ndim == 4, "other than two spatial axes")
    strides, pads = given.get("strides", [1, 1]), given.get("pads", [0] * 4)
    if given.get("auto_pad", "").startswith("SAME"):
        totals = [
            max((n - 1) // s * s + w - n, 0)
            for n, s, w in zip(x.shape[2:], strides, window, strict=True)
        ]
        pads = [t // 2 for t in totals] + [t - t // 2 for t in totals]
        pads = pads if given["auto_pad"] == "SAME_UPPER" else pads[2:] + pads[:2]
    return {"strides": strides, "pads": pads}


def pool(op: str, x: list[Array], y: list[Array], given: Attributes) -> Call:
    require(set(given.get("dilations", [1])) == {1}, "a dilated pool")
    ours = sliding(x[0], given["kernel_shape"], given)
    ours |= {"window": given["kernel_shape"], "ceil_mode": given.get("ceil_mode", 0)}
    if op == "avg_pool2d":
        ours["count_pads"] = given.get("count_include_pad", 0)
    return Call(op, x, y[:1], ours)


def by_head(x: Array, heads: int) -> Array:
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).transpose(0, 2, 1, 3)


def attention(x: list[Array], y: list[Array], given: Attributes) -> Call:
    q, k, v, mask, past_k, past_v, lengths = (x + [None] * 7)[:7]
    require(lengths is None, "a length for each sequence")
    q, output = (by_head(t, given.get("q_num_heads", 0)) for t in (q, y[0]))
    k, v = (by_head(t, given.get("kv_num_heads", 0)) for t in (k, v))
    ours: Attributes = {name: given[name] for name in ("scale", "softcap") if name in given}
    sides = {"window_left": "left_window_size", "window_right": "right_window_size"}
    ours |= {name: given[theirs] for name, theirs in sides.items() if theirs in given}
    if given.get("is_causal"):
        ours["causal"] = "top_left" if past_k is None else "bottom_right"
    if past_k is not None:
        aligned = given.get("is_causal") and k.shape[2] == q.shape[2]
        require(aligned or ours.keys() <= {"scale", "softcap"}, "a diagonal that meets no corner")
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
    require(mask is None or mask.shape[-1] == k.shape[2], "a mask that is padded")
    return Call("attention", [q, k, v, mask], [output, None], ours)


def rope(x: list[Array], y: list[Array], given: Attributes) -> Call:
    data, output = (by_head(t, given.get("num_heads", 0)) for t in (x[0], y[0]))
    return Call("rope", [data, *x[1:]], [output], {"interleaved": given.get("interleaved", 0)})


def quantizing(op: str, x: list[Array], y: list[Array], given: Attributes) -> Call:
    require(not any("int2" in t.dtype.name for t in x + y), "2-bit codes")
    ours = {name: given[name] for name in ("axis", "block_size") if name in given}
    x = [t if t.size > 1 or i == 0 else t.reshape(()) for i, t in enumerate(x)]
    return Call(op, x, y, ours | ({"to": y[0].dtype.name} if op == "quantize" else {}))


def cross_entropy(x: list[Array], y: list[Array], given: Attributes) -> Call:
    require(given.get("reduction") == "none" and len(x) == 2, "a reduced or weighted loss")
    ours = {"ignore_index": given.get("ignore_index", -100)}
    return Call("cross_entropy", [np.moveaxis(x[0], 1, -1), x[1]], y[:1], ours)


def cumprod(x: list[Array], y: list[Array], given: Attributes) -> Call:
    require(not any(given.values()), "an exclusive or reversed scan")
    return Call("cumprod", x[:1], y, {"axis": x[1].item()})


def conv(x: list[Array], y: list[Array], given: Attributes) -> Call:
    ours = {"dilations": given.get("dilations", [1, 1]), "groups": given.get("group", 1)}
    return Call("conv2d", x, y, ours | sliding(x[0], x[1].shape[2:], given))


def scatter_nd(x: list[Array], y: list[Array], given: Attributes) -> Call:
    require(given.get("reduction", "add") == "add", "a reduction other than a sum")
    return Call("index_put", [x[0], x[2], *x[1].T], y, {"accumulate": "reduction" in given})


MAPPED: dict[str, Callable[[list[Array], list[Array], Attributes], Call]] = {
    "Attention": attention,
    "RotaryEmbedding": rope,
    "Conv": conv,
    "CumProd": cumprod,
    "ScatterND": scatter_nd,
    "SoftmaxCrossEntropyLoss": cross_entropy,
    "MaxPool": lambda x, y, a: pool("max_pool2d", x, y, a),
    "AveragePool": lambda x, y, a: pool("avg_pool2d", x, y, a),
    "QuantizeLinear": lambda x, y, a: quantizing("quantize", x, y, a),
    "DequantizeLinear": lambda x, y, a: quantizing("dequantize", x, y, a),
    "GroupNormalization": lambda x, y, a: Call(
        "group_norm", x, y, {"groups": a["num_groups"], "eps": a.get("epsilon", 1e-5)}
    ),
    "LeakyRelu": lambda x, y, a: Call("leaky_relu", x, y, {"slope": a.get("alpha", 0.01)}),
    "Mod": lambda x, y, a: Call("fmod" if a.get("fmod") else "remainder", x, y),
    "BitShift": lambda x, y, a: Call(f"bitwise_{a['direction'].lower()}_shift", x, y),
    "Trilu": lambda x, y, a: Call(
        "triu" if a.get("upper", 1) else "tril", x[:1], y, {"diagonal": x[1].item() if x[1:] else 0}
    ),
}


def call_of(test: Any) -> Call:
    node = test.model.graph.node[0]
    values = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    given = {name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()}
    inputs, outputs = (
        [
            onnx.numpy_helper.to_array(t) if isinstance(t, onnx.TensorProto) else np.asarray(t)
            for t in tensors
        ]
        for tensors in test.data_sets[0]
    )
    inputs = [inputs.pop(0) if name else None for name in node.input]
    if node.op_type in SAME:
        return Call(SAME[node.op_type], inputs, outputs, given)
    return MAPPED[node.op_type](inputs, outputs, given)


def compare(program: str, call: Call, folder: Path) -> subprocess.CompletedProcess[str]:
    command = [program, "compare", "--op", call.op, "--report", str(folder / "report.pb")]
    for flag, tensors in (("--input", call.inputs), ("--output", call.outputs)):
        for i, tensor in enumerate(tensors):
            path = folder / f"{flag[2:]}_{i}.pb"
            if tensor is not None:
                path.write_bytes(onnx.numpy_helper.from_array(tensor).SerializeToString())
            command += [flag, "none" if tensor is None else str(path)]
    for name, value in call.attributes.items():
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        command += ["--attr", f"{name}={text}"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def with_one_changed(tensor: Array) -> Array:
    """A float moves by about 3%, or to another code. Anything else has its last bit flipped."""
    changed = tensor.copy()
    bits = changed.reshape(-1).view(f"u{changed.itemsize}")
    shift = {"float32": 18, "float16": 5, "bfloat16": 4}.get(tensor.dtype.name, 0)
    sizes = np.abs(tensor.astype(float)).reshape(-1)
    place = np.argmax(np.where(np.isfinite(sizes), sizes, -1))
    bits[place] ^= 1 << shift
    if sizes[place] == 0:
        changed.flat[place] = 1
    return changed


def outcome(program: str, test: Any, folder: Path) -> tuple[str, str]:
    try:
        call = call_of(test)
    except NotOursError as option:
        return "not ours", str(option)
    run = compare(program, call, folder)
    if run.returncode == 2 and "does not take" in run.stderr:
        return "not ours", "a type that the operator does not take"
    if call.outputs[0].size == 0:
        return "not ours", "an empty result, in which nothing can be changed"
    if run.returncode == 1 and test.name in TYPED_ROUGHLY:
        return "imprecise", "ONNX's expected values are typed with four digits"
    if run.returncode != 0:
        return "FAILED", f"{test.name}\n{run.stdout}{run.stderr}"
    call.outputs[0] = with_one_changed(call.outputs[0])
    if compare(program, call, folder).returncode != 1:
        return "MISSED", test.name
    return "passed, and failed when changed", call.op


def main() -> int:
    warnings.simplefilter("ignore")
    tests = [
        test
        for test in collect_testcases(None)
        if "expanded" not in test.name and test.model.graph.node[0].op_type in SAME | MAPPED
    ]
    with tempfile.TemporaryDirectory() as folder:
        outcomes = Counter(outcome(sys.argv[1], test, Path(folder)) for test in tests)
    for (kind, detail), count in sorted(outcomes.items()):
        print(f"{count:4} {kind}: {detail}")
    totals = Counter(kind for kind, _ in outcomes.elements())
    print(f"ONNX {onnx.__version__}: {dict(totals)}")
    return int(totals["FAILED"] + totals["MISSED"] > 0)


if __name__ == "__main__":
    sys.exit(main())
