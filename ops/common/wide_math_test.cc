#include "optest/ops/common/wide_math.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "optest/base/simd.h"
#include "optest/op/pattern.h"

namespace optest::wide {
namespace {

std::vector<double> arguments(const std::vector<const char*>& patterns) {
  std::vector<double> all;
  for (const char* pattern : patterns) {
    const Tensor x = Tensor::empty(DType::kFloat64, {20'011});
    fill(x, Pattern::parse(pattern), 1, 2);
    for (const double value : x.to_doubles()) all.push_back(value);
  }
  return all;
}

// The host's long double functions are the outside truth.
void expect_close(void (*function)(In, Out), long double (*truth)(long double),
                  const std::vector<double>& x, double relative, double absolute) {
  for (const VectorWidth width :
       {VectorWidth::kBaseline, VectorWidth::kAvx2, VectorWidth::kAvx512}) {
    limit_vector_width(width);
    std::vector<double> y = x;
    function(y, y);
    for (size_t i = 0; i < x.size(); ++i) {
      const auto expected = static_cast<double>(truth(x[i]));
      if (y[i] == expected || (std::isnan(y[i]) && std::isnan(expected))) continue;
      ASSERT_LE(std::abs(y[i] - expected), relative * std::abs(expected) + absolute) << x[i];
      ASSERT_TRUE(std::isfinite(expected)) << x[i];
    }
  }
}

TEST(WideMath, ExpIsWithinTwoUlpOfDouble) {
  expect_close(exp, expl, arguments({"normal", "uniform(-750, 720)", "special", "bits"}), 0x1p-51,
               std::numeric_limits<double>::denorm_min());
}

TEST(WideMath, LgammaKeepsTwelveDigitsEvenBesideItsRoots) {
  const auto truth = [](long double x) {
    int sign = 0;
    return lgammal_r(x, &sign);
  };
  expect_close(lgamma, truth,
               arguments({"uniform(0, 30)", "near(1, 2)", "loguniform(1e-45, 1e38)",
                          "mix(0, -0, -1, -7, inf, -inf, nan)"}),
               1e-12, 0);
  expect_close(lgamma, truth,
               arguments({"uniform(-30, 0)", "near(-2.457, -3, -20)", "spread(1e-45, 1e38)"}),
               1e-12, 2e-15);
}

TEST(WideMath, RoughLgammaNeverWidensALimit) {
  const std::vector<double> x = arguments({"uniform(1, 3)", "loguniform(1, 1e38)", "mix(1, 2)"});
  std::vector<double> y(x.size());
  rough_lgamma(x, y);
  for (size_t i = 0; i < x.size(); ++i) {
    int sign = 0;
    const double truth = std::abs(lgamma_r(x[i], &sign));
    ASSERT_LE(std::abs(y[i]), truth * (1 + 1e-14)) << x[i];
    ASSERT_GE(std::abs(y[i]), truth * (1 - 1e-14) - 6e-4) << x[i];
  }
}

}  // namespace
}  // namespace optest::wide
