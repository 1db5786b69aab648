"""What the report says of a device: its name, its libraries, and settings that affect precision."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import sys
from collections.abc import Iterator
from typing import Any

from .._protocol import Message

PACKAGES = ("torch", "torch_npu", "triton", "numpy")
VARIABLES = ("NVIDIA_TF32_OVERRIDE", "TRITON_F32_DEFAULT", "TRITON_INTERPRET")
# Under `torch`. Of each tuple the first that can be read counts: `allow_tf32` raises once its
# successor has been set.
SETTINGS: dict[str, list[tuple[str, ...]]] = {
    "cpu": [("backends.mkldnn.matmul.fp32_precision",), ("backends.mkldnn.conv.fp32_precision",)],
    "cuda": [
        ("backends.cuda.matmul.allow_tf32", "backends.cuda.matmul.fp32_precision"),
        ("backends.cudnn.allow_tf32", "backends.cudnn.conv.fp32_precision"),
        ("backends.cuda.matmul.allow_fp16_reduced_precision_reduction",),
        ("backends.cuda.matmul.allow_bf16_reduced_precision_reduction",),
        ("backends.cuda.matmul.allow_fp16_accumulation",),
    ],
    "npu": [("npu.matmul.allow_hf32",), ("npu.conv.allow_hf32",)],
}


def describe(device: Any) -> Message:
    """Of a torch.device, or of the host if it is None."""
    kind = "" if device is None else device.type
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in PACKAGES}
    if kind == "cuda":
        versions |= cuda_versions()
    variables = [f"{name}={os.environ[name]}" for name in VARIABLES if name in os.environ]
    return {
        "name": "" if kind in ("", "cpu") else name_of(device),
        "libraries": [f"{name} {version}" for name, version in versions.items() if version],
        "settings": [*settings_of(kind), *variables],
    }


@functools.cache
def name_of(device: Any) -> str:
    runtime: Any = getattr(sys.modules["torch"], device.type, None)
    return str(
        runtime.get_device_name(device) if hasattr(runtime, "get_device_name") else device.type
    )


@functools.cache
def cuda_versions() -> dict[str, Any]:
    torch = sys.modules["torch"]
    versions = {"CUDA": torch.version.cuda, "HIP": torch.version.hip}
    with contextlib.suppress(RuntimeError):  # The cuDNN that is installed may not suit PyTorch.
        versions["MIOpen" if torch.version.hip else "cuDNN"] = torch.backends.cudnn.version()
    return versions


def settings_of(kind: str) -> Iterator[str]:
    for paths in SETTINGS.get(kind, []):
        for path in paths:
            try:
                value = operator.attrgetter(path)(sys.modules["torch"])
            except (AttributeError, RuntimeError):
                continue
            yield f"{path.removeprefix('backends.')}={value}"
            break
