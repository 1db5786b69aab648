"""Audits one forward pass of two public models, and gives the time and memory that it costs.

After tools/test.sh, with transformers, timm and torchvision installed:
PYTHONPATH=tools/python build/venv/bin/python tools/benchmarks/audit_models.py
It downloads the models from Hugging Face, and exits 1 if any call is `wrong`.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import optest
import torch

SMOL, RESNET = "HuggingFaceTB/SmolLM2-135M-Instruct", "timm/resnet18.a1_in1k"
TEXT = "A kernel is right if every element of its output is within rounding of the truth. " * 20


def forward_pass(name: str, dtype: torch.dtype) -> Callable[[], torch.Tensor]:
    if name == RESNET:
        import timm

        network = timm.create_model(f"hf_hub:{name}", pretrained=True).to(dtype).eval()
        images = torch.randn(1, 3, 224, 224).to(dtype)
        return lambda: network(images)
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
    tokens = AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids[:, :128]
    return lambda: model(tokens).logits


def megabytes_of_tree(pid: int) -> float:
    """Of the process and its descendants. A page that several share counts once."""
    folder = Path(f"/proc/{pid}")
    try:
        own = int((folder / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
        children = " ".join(file.read_text() for file in folder.glob("task/*/children"))
    except (OSError, IndexError):  # it has just ended
        return 0
    return own * 1024 / 1e6 + sum(megabytes_of_tree(int(child)) for child in children.split())


@contextlib.contextmanager
def measured() -> Iterator[dict[str, float]]:
    found, done = {"MB": 0.0}, threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            found["MB"] = max(found["MB"], megabytes_of_tree(os.getpid()))

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    yield found
    found["s"] = time.perf_counter() - start
    found["MB"] = max(found["MB"], megabytes_of_tree(os.getpid()))
    done.set()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=[SMOL, RESNET])
    parser.add_argument("--dtype", action="append", choices=["float32", "bfloat16", "float16"])
    flags = parser.parse_args()
    wrong = 0
    for name in flags.model or [SMOL, RESNET]:
        for dtype in flags.dtype or ["float32", "bfloat16"]:
            run = forward_pass(name, getattr(torch, dtype))
            gc.collect()  # or the last model would count as this one's
            with torch.no_grad():
                with measured() as alone:
                    plain = run()
                with measured() as audited, optest.audit() as found:
                    result = run()
            print(f"\n{name}, {dtype}\n{found}")
            print(
                f"alone {alone['s']:.2f} s, audited {audited['s']:.1f} s and",
                f"{audited['MB'] - alone['MB']:.0f} MB more;",
                "the same result" if torch.equal(plain, result) else "ANOTHER RESULT",
            )
            wrong += sum(failure.severity == "wrong" for failure in found.failures)
            wrong += not torch.equal(plain, result)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
