#pragma once

#include <initializer_list>
#include <limits>

#include "optest/npu/expressions.h"

// float32 functions that several kernels share, made of the model's instructions.

namespace optest::vector_math {

using npu::Value;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kLeastNormal = std::numeric_limits<float>::min();

// Horner's rule, highest power first. ops/common/fit_polynomials.py gives the fitted coefficients.
Value polynomial(const Value& x, std::initializer_list<float> coefficients);

// x times a constant that float32 can't hold, rounded once. For finite x.
Value times(const Value& x, double factor);

// Each within 2 ULP, on the whole real line.
Value expm1(const Value& x);
Value log1p(const Value& x);
// Within 4 ULP.
Value sigmoid(const Value& x);
// Within 8 ULP.
Value erfc(const Value& x);
// sin(pi x) / pi, within 3 ULP.
Value sin_pi_over_pi(const Value& x);

}  // namespace optest::vector_math
