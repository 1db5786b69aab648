"""What a device's contract changes in the noise. traced_contract.cc writes these fields."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch

ROUNDOFF = 2.0**-24  # of float32: `u` in the manual


@dataclass(frozen=True)
class Contract:
    flush_subnormals: bool = True  # of float32 and bfloat16
    flush_float16: bool = False
    fast_math: bool = False
    tf32: bool = False
    tf32x3: bool = False
    max_ignores_nan: bool = False
    accumulator_roundoff: float = ROUNDOFF
    truncating: bool = False  # the accumulator rounds toward zero
    # For each function: "ulps", "absolute", "times_input", "domain_min" and "domain_max".
    functions: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def flushes(self, dtype: torch.dtype) -> bool:
        if dtype == torch.float16:
            return self.flush_float16
        return self.flush_subnormals and dtype in (torch.float32, torch.bfloat16)
