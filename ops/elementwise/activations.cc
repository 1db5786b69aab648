// Activations, and the error functions behind gelu.

#include <algorithm>
#include <cmath>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/elementwise/built_in.h"

namespace optest::elementwise {
namespace {

const Pattern kActivations = Pattern::normal(0, 3);

// `y` may be `x`.
void logistic(wide::In x, wide::Out y) {
  for (size_t i = 0; i < y.size(); ++i) y[i] = -x[i];
  wide::exp(y, y);
  for (double& value : y) value = 1 / (1 + value);
}

float plain_logistic(float x) { return 1 / (1 + std::exp(-x)); }

// These inherit the relative error of a fast exp.
void fast_exp_slack(const Block& block) {
  for (size_t i = 0; i < block.size(); ++i) {
    block.y[i] = block.a[i] < 0 ? 4 * kRoundoff * std::abs(block.a[i] * block.r[i]) : 0;
  }
}

// At -infinity, x f(x) is -inf * 0 = NaN. The function tends to 0, so that is right too.
Alternatives zero_at_minus_infinity(const Suspect& x) {
  if (std::isinf(x.a) && x.a < 0) return {{.value = 0}};
  return {};
}

const bool kSigmoid = add({
    .name = "sigmoid",
    .data = {kActivations},
    .rule = Rule::approximated(4),
    .reference = logistic,
    .fast_math_slack = fast_exp_slack,
    .baseline = plain_logistic,
    .kernel = vector_math::sigmoid,
    .hard_points = {16.64, 87.34, 103.97},
});

const bool kSilu = add({
    .name = "silu",
    .data = {kActivations},
    .rule = Rule::approximated(6),
    .reference =
        [](wide::In x, wide::Out y) {
          logistic(x, y);
          for (size_t i = 0; i < y.size(); ++i) y[i] *= x[i];
        },
    .slack = [](double x) { return 0x1p-126 * std::abs(x); },
    .fast_math_slack = fast_exp_slack,
    .alternatives = zero_at_minus_infinity,
    .baseline = [](float x) { return x * plain_logistic(x); },
    .kernel = [](const Value& x) { return x * vector_math::sigmoid(x); },
    .hard_points = {1.2785, 16.64, 87.34, 108.66},
});

const bool kSoftplus = add({
    .name = "softplus",
    .data = {kActivations},
    .rule = Rule::approximated(6),
    .reference =
        [](wide::In x, wide::Out y) {
          for (size_t i = 0; i < y.size(); ++i) y[i] = -std::abs(x[i]);
          wide::exp(y, y);
          wide::log1p(y, y);
          for (size_t i = 0; i < y.size(); ++i) y[i] += std::max(x[i], 0.0);
        },
    .fast_math_slack = fast_exp_slack,
    .baseline = [](float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); },
    .kernel = [](const Value& x) { return max(x, 0) + vector_math::log1p(exp(-abs(x))); },
    .hard_points = {0.5413, 16.64, 87.34, 103.97},
});

const bool kTanh = add({
    .name = "tanh",
    .data = {kActivations},
    .rule = Rule::approximated(5).with_signed_zero(),
    .reference = wide::tanh,
    .baseline = [](float x) { return std::tanh(x); },
    .kernel =
        [](const Value& x) {
          const Value growth = vector_math::expm1(min(abs(x), 10) * 2);  // tanh(10) rounds to 1
          return flip_sign(growth / (growth + 2), x);
        },
    .hard_points = {0.0004, 0.55, 0.625, 4.16, 7.9, 9.01},
});

const bool kMish = add_built_in({
    .name = "mish",
    .data = {kActivations},
    .rule = Rule::approximated(12),  // those of softplus and tanh, and a product
    .reference =
        [](wide::In x, wide::Out y) {
          wide::exp(x, y);
          for (double& power : y) power = std::min(power, 1e100);
          wide::log1p(y, y);
          wide::tanh(y, y);
          for (size_t i = 0; i < y.size(); ++i) y[i] *= x[i];
        },
    .slack = [](double x) { return 0x1p-126 * std::abs(x); },
    .fast_math_slack = fast_exp_slack,
    .alternatives = zero_at_minus_infinity,
    .baseline = [](float x) { return x * std::tanh(std::log1p(std::exp(x))); },
    .kernel =
        [](const Value& x) {
          // tanh(ln(1 + e)) is n / (n + 2), for n = e (e + 2).
          const Value power = exp(min(x, 20));
          const Value n = power * (power + 2);
          return x * (n / (n + 2));
        },
    .hard_points = {1.1924, 16.64, 87.34, 108.66},
});

const bool kErf = add({
    .name = "erf",
    .rule = Rule::approximated(16).with_signed_zero(),
    .reference = wide::erf,
    .baseline = [](float x) { return std::erf(x); },
    .kernel =
        [](const Value& x) {
          const Value far = flip_sign(1 - vector_math::erfc(abs(x)), x);
          const Value near = x * vector_math::polynomial(
                                     x * x, {7.875875e-05F, -0.00080168643F, 0.0051890872F,
                                             -0.026854211F, 0.11283594F, -0.37612626F, 1.1283791F});
          return select(abs(x) < 1, near, far);
        },
    .hard_points = {0.47, 0.84375, 0.921875, 3.92},
});

const bool kErfc = add({
    .name = "erfc",
    .data = {Pattern::uniform(-3, 9)},
    .rule = Rule::approximated(16),
    .reference = wide::erfc,
    .baseline = [](float x) { return std::erfc(x); },
    .kernel = vector_math::erfc,
    .hard_points = {0.47, 0.84375, 1.25, 2.857, 3.92, 9.19, 10.05},
});

using vector_math::kCubic;
using vector_math::kRootHalf;
using vector_math::kTwiceScale;

bool uses_tanh(const Attributes& attributes) { return attributes.choice("approximate") == "tanh"; }

void gelu_reference(const Block& block) {
  const auto& x = block.a;
  const auto& y = block.y;
  if (uses_tanh(block.attributes())) {
    for (size_t i = 0; i < y.size(); ++i) y[i] = kTwiceScale * x[i] * (1 + kCubic * x[i] * x[i]);
    logistic(y, y);
    for (size_t i = 0; i < y.size(); ++i) y[i] *= x[i];
  } else {
    for (size_t i = 0; i < y.size(); ++i) y[i] = -kRootHalf * x[i];
    wide::erfc(y, y);
    for (size_t i = 0; i < y.size(); ++i) y[i] *= x[i] / 2;
  }
}

void gelu_baseline(const BlockOf<float>& block) {
  const bool by_tanh = uses_tanh(block.attributes());
  for (size_t i = 0; i < block.size(); ++i) {
    const float x = block.a[i];
    const float inner = float{kTwiceScale / 2} * (x + float{kCubic} * x * x * x);
    block.y[i] = x / 2 * (1 + (by_tanh ? std::tanh(inner) : std::erf(x * float{kRootHalf})));
  }
}

const bool kGelu = add({
    .name = "gelu",
    .attributes = {{"approximate", AttributeKind::kChoice, "none", {"none", "tanh"}}},
    .data = {kActivations},
    .rule = Rule::approximated(4),
    .reference = gelu_reference,
    .slack = [](double x) { return 8 * kRoundoff * std::abs(x); },
    .alternatives = [](const Suspect& x) -> Alternatives {
      if (std::isinf(x.a)) return {Alternative::unjudged()};
      return {};
    },
    .baseline = gelu_baseline,
    .kernel =
        [](const Operands& in) { return vector_math::gelu(in[0], uses_tanh(in.attributes())); },
    .hard_points = {0.7518, 5.5, 13.1, 40.3, 1.8e19, 6.98e12},
});

}  // namespace
}  // namespace optest::elementwise
