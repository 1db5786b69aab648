"""The fused kernel named in $KERNEL, as a file for `check --reference FILE --kernel FILE`."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from detection.fused.catalogue import kernels

(_chosen,) = kernels([os.environ["KERNEL"]])
reference, inputs, kernel = _chosen.reference, _chosen.inputs, _chosen.function
