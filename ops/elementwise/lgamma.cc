#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/elementwise/elementwise.h"

namespace optest::elementwise {
namespace {

using vector_math::kInfinity;
using vector_math::polynomial;

constexpr int kStirlingFrom = 8;

// For 0 <= x < 8. With x = n + f, Gamma(z + 1) = z Gamma(z) leads to Gamma(2 + f).
Value lgamma_by_recurrence(const Value& x) {
  const Value f = x - floor(x);
  Value product = select(x < 1, fma(x, x, x), select(x < 2, x, 1));
  for (int k = 1; k <= kStirlingFrom - 3; ++k) product = product * select(x >= k + 2, x - k, 1);
  const Value logarithm = ln(product);
  const Value series =
      polynomial(f, {-4.0187286e-05F, 0.0002757016F, -0.000998164F, 0.0027879719F, -0.0073524103F,
                     0.020574637F, -0.067351714F, 0.322467F, 0.42278433F});
  return fma(f, series, select(x < 2, -logarithm, logarithm));
}

// Stirling's series, as (x - 1/2)(ln x - 1) + ..., which overflows only where the result does.
Value lgamma_by_stirling(const Value& x) {
  constexpr double kConstant = 0.41893853320467274;  // (ln(2 pi) - 1) / 2
  const Value inverse = 1 / x;
  const Value series = polynomial(inverse * inverse, {1.0F / 1260, -1.0F / 360, 1.0F / 12});
  return fma(x - 0.5, ln(x) - 1, fma(inverse, series, kConstant));
}

Value lgamma_kernel(const Value& x) {
  const Value a = abs(x);
  Value positive = lgamma_by_recurrence(a);
  positive = select(a < kStirlingFrom, positive, lgamma_by_stirling(a));
  // Gamma(x) Gamma(-x) = -pi / (x sin(pi x)). Beside zero both signs give -ln|x|, and the
  // product would underflow.
  const Value sine = abs(vector_math::sin_pi_over_pi(a));
  const Value reflected = select(equal(a, floor(a)), kInfinity, -ln(a * sine) - positive);
  return select(x < -0x1p-30, reflected, positive);
}

// The result has roots, where the terms of any formula cancel. For negative x, one of them is
// lgamma(1 - x).
void lgamma_slack(const Block& block) {
  const auto& x = block.a;
  std::ranges::fill(block.y, 0);
  if (std::ranges::any_of(x, [](double value) { return value < 0; })) {
    vectorised([x, y = block.y] {
      for (size_t i = 0; i < y.size(); ++i) y[i] = 1 - std::min(x[i], 0.0);
    });
    wide::rough_lgamma(block.y, block.y);
  }
  for (double& slack : block.y) slack = 8 * kRoundoff * (1 + std::abs(slack));
}

const bool kLgamma = add({
    .name = "lgamma",
    .data = {Pattern::uniform(-20, 20)},
    .rule = Rule::approximated(4),
    .reference = wide::lgamma,
    .slack = lgamma_slack,
    .baseline =
        [](float x) {
          int sign = 0;
          return lgammaf_r(x, &sign);
        },
    .kernel = lgamma_kernel,
    .hard_points = {1.4616, 2.457, 2.7476, 3, 3.1436, 3.9553, 4, 5, 8, 13, 35.04, 171.6, 8184,
                    4.085e36},
});

}  // namespace
}  // namespace optest::elementwise
