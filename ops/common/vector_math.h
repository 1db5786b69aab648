#pragma once

#include <initializer_list>
#include <limits>
#include <numbers>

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

// The constants of gelu's two forms. The second is 2 sqrt(2 / pi): (1 + tanh z) / 2 is the logistic
// function of 2z, which does not cancel.
inline constexpr double kCubic = 0.044715;
inline constexpr double kTwiceScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kRootHalf = std::numbers::sqrt2 / 2;
Value gelu(const Value& x, bool by_tanh);

}  // namespace optest::vector_math
