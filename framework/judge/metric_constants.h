#pragma once

#include "optest/tensor/dtype.h"

// Internal: the numbers in the definitions of docs/accuracy.md, which each scan must agree on.

namespace optest {

// Added to the denominators of DIFF1, DIFF2 and DIFF3.
inline constexpr double kDiffEpsilon = 1e-9;

// DIFF3 is absolute under this magnitude.
constexpr double diff3_floor(DType dtype) { return is_low_precision(dtype) ? 1e-4 : 1e-6; }

// An element counts toward the bias if its limit, apart from its ULP term, is under this many ULP.
inline constexpr double kWidestSlackForBias = 0.125;

}  // namespace optest
