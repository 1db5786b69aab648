// Exponentials and logarithms.

#include <cmath>
#include <numbers>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/elementwise/elementwise.h"
#include "optest/tensor/rounding.h"

namespace optest::elementwise {
namespace {

const Rule kRule = Rule::approximated(3).with_signed_zero();
const Pattern kExponents = Pattern::uniform(-10, 10);
const Pattern kPositive = Pattern::log_uniform(1e-3, 1e3);

// A fast exp rounds x log2(e) first, which costs up to 2 |x| ULP.
void fast_exp_slack(const Block& block) {
  for (size_t i = 0; i < block.size(); ++i) {
    block.y[i] = 2 * std::abs(block.a[i]) * ulp_at(block.r[i], format_of(DType::kFloat32));
  }
}

const bool kExp = add({
    .name = "exp",
    .data = {kExponents},
    .rule = kRule,
    .reference = wide::exp,
    .fast_math_slack = fast_exp_slack,
    .baseline = [](float x) { return std::exp(x); },
    .kernel = [](const Value& x) { return exp(x); },
    .hard_points = {0.34657359, 9.704, 16.64, 17.33, 87.34, 103.28, 103.97},
});

const bool kExp2 = add({
    .name = "exp2",
    .data = {kExponents},
    .rule = kRule,
    .reference = wide::exp2,
    .fast_math_slack = fast_exp_slack,
    .baseline = [](float x) { return std::exp2(x); },
    .kernel =
        [](const Value& x) {
          const Value bounded = min(max(x, -200), 200);
          const Value whole = rint(bounded);
          const Value fraction = exp(vector_math::times(bounded - whole, std::numbers::ln2));
          return scale_by_power_of_two(fraction, convert(whole, DType::kInt32));
        },
    .hard_points = {14, 16, 24, 126, 127, 128, 149, 150},
});

const bool kExpm1 = add({
    .name = "expm1",
    .rule = kRule,
    .reference = wide::expm1,
    .baseline = [](float x) { return std::expm1(x); },
    .kernel = vector_math::expm1,
    .hard_points = {0x1p-24, 0x1p-12, 0.34657359, 0.69314718, 17.33},
});

Value scaled_ln(const Value& x, double factor) {
  const Value natural = ln(x);
  return select(abs(natural) < vector_math::kInfinity, vector_math::times(natural, factor),
                natural);
}

const bool kLog = add({
    .name = "log",
    .data = {kPositive},
    .rule = kRule,
    .reference = wide::log,
    .baseline = [](float x) { return std::log(x); },
    .kernel = [](const Value& x) { return ln(x); },
    .hard_points = {std::numbers::sqrt2, std::numbers::sqrt2 / 2, std::numbers::e},
});

const bool kLog2 = add({
    .name = "log2",
    .data = {kPositive},
    .rule = kRule,
    .reference = wide::log2,
    .baseline = [](float x) { return std::log2(x); },
    .kernel = [](const Value& x) { return scaled_ln(x, std::numbers::log2e); },
    .hard_points = {std::numbers::sqrt2, std::numbers::sqrt2 / 2, 4, 1024},
});

const bool kLog10 = add({
    .name = "log10",
    .data = {kPositive},
    .rule = kRule,
    .reference = wide::log10,
    .baseline = [](float x) { return std::log10(x); },
    .kernel = [](const Value& x) { return scaled_ln(x, std::numbers::log10e); },
    .hard_points = {std::numbers::sqrt2, std::numbers::sqrt2 / 2, 0.1, 100, 1000},
});

const bool kLog1p = add({
    .name = "log1p",
    .data = {Pattern::uniform(-0.99, 4)},
    .rule = Rule::approximated(2).with_signed_zero(),
    .reference = wide::log1p,
    .baseline = [](float x) { return std::log1p(x); },
    .kernel = vector_math::log1p,
    .hard_points = {0x1p-24, 0x1p-12, 0.2929, 0.4142},
});

}  // namespace
}  // namespace optest::elementwise
