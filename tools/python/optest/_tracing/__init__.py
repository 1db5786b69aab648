"""Internal: derives the limits of a kernel's outputs from its PyTorch reference.

docs/traced-limits.md explains the method. `trace` in tracer.py is the place to start reading, and
rules.py says what noise each operation may make. Importing this package imports torch.
"""

from .calls import Value, run
from .contract import Contract
from .dead import dead_elements
from .errors import CannotTrace
from .limits import Output
from .tracer import Trace, trace

__all__ = ["CannotTrace", "Contract", "Output", "Trace", "Value", "dead_elements", "run", "trace"]
