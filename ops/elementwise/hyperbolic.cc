// The hyperbolic functions and their inverses. tanh is among the activations.

#include <cmath>
#include <numbers>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/elementwise/built_in.h"

namespace optest::elementwise {
namespace {

// exp(a) / 2 where exp(a) alone would overflow, and otherwise `usual`.
Value unless_huge(const Value& a, const Value& usual) {
  const Value root = exp(a * 0.5);
  return select(a > 88, root * 0.5 * root, usual);
}

// ln(2a) where a's square would swamp 1 or overflow, and otherwise log1p(excess).
Value log_of_sum(const Value& a, const Value& excess) {
  return select(a > 0x1p20, ln(a) + std::numbers::ln2, vector_math::log1p(excess));
}

double fast_exp_slack(double x) { return 4 * kRoundoff * std::abs(x) * std::cosh(x); }

const bool kSinh = add_built_in({
    .name = "sinh",
    .data = {Pattern::normal(0, 3)},
    .rule = Rule::approximated(4).with_signed_zero(),
    .reference = wide::sinh,
    .fast_math_slack = fast_exp_slack,
    .baseline = [](float x) { return std::sinh(x); },
    .kernel =
        [](const Value& x) {
          const Value a = abs(x);
          const Value growth = vector_math::expm1(a);
          return flip_sign(unless_huge(a, (growth + growth / (growth + 1)) * 0.5), x);
        },
    .hard_points = {0.0004, 9.01, 11.78, 89.416},
});

const bool kCosh = add_built_in({
    .name = "cosh",
    .data = {Pattern::normal(0, 3)},
    .rule = Rule::approximated(4),
    .reference = wide::cosh,
    .fast_math_slack = fast_exp_slack,
    .baseline = [](float x) { return std::cosh(x); },
    .kernel =
        [](const Value& x) {
          const Value power = exp(abs(x));
          return unless_huge(abs(x), (power + 1 / power) * 0.5);
        },
    .hard_points = {0.3466, 9.01, 11.78, 89.416},
});

const bool kAsinh = add_built_in({
    .name = "asinh",
    .data = {Pattern::normal(0, 3)},
    .rule = Rule::approximated(4).with_signed_zero(),
    .reference = wide::asinh,
    .baseline = [](float x) { return std::asinh(x); },
    .kernel =
        [](const Value& x) {
          const Value a = abs(x);
          return flip_sign(log_of_sum(a, a + a * a / (sqrt(fma(a, a, 1)) + 1)), x);
        },
    .hard_points = {0.0004, 255.9, 4096, 0x1p20, 1.8e19},
});

const bool kAcosh = add_built_in({
    .name = "acosh",
    .data = {Pattern::log_uniform(1, 100)},
    .rule = Rule::approximated(4),
    .reference = wide::acosh,
    .baseline = [](float x) { return std::acosh(x); },
    .kernel =
        [](const Value& x) {
          const Value t = x - 1;
          return select(x < 1, vector_math::kNan, log_of_sum(x, t + sqrt(fma(t, t, t * 2))));
        },
    .hard_points = {255.9, 4096, 0x1p20, 1.8e19},
});

const bool kAtanh = add_built_in({
    .name = "atanh",
    .data = {Pattern::uniform(-0.99, 0.99)},
    .rule = Rule::approximated(5).with_signed_zero(),
    .reference = wide::atanh,
    .baseline = [](float x) { return std::atanh(x); },
    .kernel =
        [](const Value& x) {
          const Value a = abs(x);
          return flip_sign(vector_math::log1p(a * 2 / (1 - a)) * 0.5, x);
        },
    .hard_points = {0.0004, 0.17},
});

}  // namespace
}  // namespace optest::elementwise
