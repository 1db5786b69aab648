"""The module that `--backend python:` loads: it defines the one kernel named in $KERNEL."""

import os
import sys
import warnings
from pathlib import Path

sys.path[0] = str(Path(__file__).parent.parent)
warnings.simplefilter("ignore")


def _define() -> None:
    from detection import correct, faulty  # noqa: F401
    from detection.catalogue import KERNELS

    kernel = KERNELS[os.environ["KERNEL"]]
    globals()[kernel.op] = kernel.function


_define()
