"""ONNX Runtime's CPU operators as kernels, each a graph of one node. Needs `onnxruntime` and
`onnx`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime

Array = np.ndarray[Any, Any]
Kernel = Callable[..., Any]
Axes = int | tuple[int, ...] | None
_OPSET = 23


@functools.cache
def _session(node: str, dtypes: tuple[Any, ...], outputs: int, **attributes: Any) -> Any:
    make = onnx.helper
    inputs = [
        make.make_tensor_value_info(f"x{i}", make.np_dtype_to_tensor_dtype(dtype), None)
        for i, dtype in enumerate(dtypes)
    ]
    results = [make.make_empty_tensor_value_info(f"y{i}") for i in range(outputs)]
    call = make.make_node(node, [x.name for x in inputs], [y.name for y in results], **attributes)
    model = make.make_model(
        make.make_graph([call], node, inputs, results),
        opset_imports=[make.make_opsetid("", _OPSET)],
        ir_version=11,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _run(node: str, *tensors: Array, outputs: int = 1, **attributes: Any) -> Any:
    if tensors[0].dtype.name == "bfloat16":
        raise NotImplementedError("ONNX Runtime takes no bfloat16 from NumPy")
    session = _session(node, tuple(x.dtype for x in tensors), outputs, **attributes)
    results = session.run(None, {f"x{i}": np.array(x, order="C") for i, x in enumerate(tensors)})
    return results[0] if outputs == 1 else tuple(results)


def _unary(node: str) -> Kernel:
    return lambda x: _run(node, x)


def _binary(node: str) -> Kernel:
    return lambda a, b: _run(node, a, b)


def _reduction(node: str) -> Kernel:
    def kernel(x: Array, axis: Axes, keepdims: bool) -> Any:
        axes = np.array([] if axis is None else axis, np.int64).reshape(-1)
        return _run(node, x, axes, keepdims=int(keepdims), noop_with_empty_axes=int(axis == ()))

    return kernel


def _position(node: str) -> Kernel:
    return lambda x, axis, keepdims: _run(node, x, axis=axis, keepdims=int(keepdims))


def _along(node: str) -> Kernel:
    return lambda x, axis: _run(node, x, axis=axis)


for _adapt, _names in {
    _unary: "Abs Neg Sign Ceil Floor Round Reciprocal Sqrt Exp Log Sin Cos Tanh Erf Sigmoid Relu "
    "Softplus",
    _binary: "Add Sub Mul real_div=Div Pow maximum=Max minimum=Min eq=Equal lt=Less MatMul",
    _reduction: "sum=ReduceSum mean=ReduceMean prod=ReduceProd amax=ReduceMax amin=ReduceMin "
    "logsumexp=ReduceLogSumExp",
    _position: "ArgMax ArgMin",
    _along: "Softmax log_softmax=LogSoftmax",
}.items():
    for _name in _names.split():
        globals()[_name.split("=")[0].lower()] = _adapt(_name.split("=")[-1])


def gelu(x: Array, approximate: str) -> Any:
    return _run("Gelu", x, approximate=approximate)


def cumsum(x: Array, axis: int) -> Any:
    return _run("CumSum", x, np.array(axis))


def topk(x: Array, k: int, axis: int, largest: bool) -> Any:
    return _run("TopK", x, np.array([k]), outputs=2, axis=axis, largest=int(largest))


def _weight_or_ones(x: Array, weight: Array | None) -> Array:
    return np.ones(x.shape[-1:], x.dtype) if weight is None else weight


def layer_norm(x: Array, weight: Array | None, bias: Array | None, eps: float) -> Any:
    biases = [] if bias is None else [bias]
    return _run("LayerNormalization", x, _weight_or_ones(x, weight), *biases, epsilon=eps)


def rms_norm(x: Array, weight: Array | None, eps: float) -> Any:
    return _run("RMSNormalization", x, _weight_or_ones(x, weight), epsilon=eps)
