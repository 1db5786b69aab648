"""assert_correct, which hands its tensors to `run-op-test compare`."""

from __future__ import annotations

import inspect
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._operators import Operator


def find_program() -> str:
    """$OPTEST_PROGRAM, the program that came with this package, or one on the PATH."""
    package = Path(__file__).resolve().parent
    # In a checkout; and under a prefix or an environment, which need not be on the PATH.
    own = [package / "../../../build/bin/run-op-test", package / "../../../../bin/run-op-test"]
    fallback = next((str(path.resolve()) for path in own if path.exists()), "run-op-test")
    found = shutil.which(os.environ.get("OPTEST_PROGRAM") or fallback)
    if found is None:
        raise FileNotFoundError("run-op-test is not on the PATH; $OPTEST_PROGRAM can name it")
    return str(found)


def attribute_text(value: Any) -> str:
    if isinstance(value, (tuple, list)):
        return ",".join(map(str, value))
    return str(getattr(value, "__name__", value)).replace("torch.", "")


def assert_correct(
    op: str | Operator, inputs: Sequence[Any], output: Any, **attributes: Any
) -> None:
    """Raises AssertionError, with the message of `compare`, unless `output` is right for `inputs`.

    Tensors are NumPy arrays or torch tensors, and None leaves an optional input out. Several
    outputs come as a tuple. The keyword `contract` takes a preset or a file. A call that is itself
    illegal raises ValueError.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    import numpy as np

    from ._tensors import NARROW, type_and_bits

    command = [find_program(), "compare", "--op", op if isinstance(op, str) else op.name]
    if isinstance(op, Operator):
        command += ["--ops", inspect.getfile(op.reference), "--python", sys.executable]
    if "contract" in attributes:
        command += ["--contract", str(attributes.pop("contract"))]
    for name, value in attributes.items():
        command += ["--attr", f"{name}={attribute_text(value)}"]
    with tempfile.TemporaryDirectory() as folder:
        for role, given in (("input", inputs), ("output", output)):
            for i, tensor in enumerate(given if isinstance(given, (list, tuple)) else [given]):
                if tensor is None:
                    command += [f"--{role}", "none"]
                    continue
                path = Path(folder) / f"{role}{i}.npy"
                dtype, bits = type_and_bits(tensor)
                np.save(path, bits)
                command += [f"--{role}", f"{path}:{dtype}" if dtype in NARROW else str(path)]
        # The program writes UTF-8 under any locale.
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)

    # The files are gone, so the command that would replay them is left out.
    lines = [line for line in done.stdout.splitlines()[:-1] if not line.startswith("  replay: ")]
    if done.returncode == 1:
        raise AssertionError("\n".join(lines))
    if done.returncode != 0:
        errors = [line for line in done.stderr.splitlines() if not line.startswith("note: ")]
        message = "\n".join(lines + errors)
        # A wrong output is the kernel's fault here, though in a file it is the user's.
        if wrong := re.search(r"/output\d+\.npy(?::\w+)?: holds(.*)", message, re.DOTALL):
            raise AssertionError("the output is" + wrong[1])
        if miscounted := re.search(r"--output: (.*)", message):
            raise AssertionError(miscounted[1])
        raise ValueError(message)
