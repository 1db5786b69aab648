#include "optest/accuracy/noisy.h"

#include <functional>
#include <limits>
#include <random>

#include "optest/op/registry.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
const Arithmetic kMath({}, kFloat32);

Contract with_ulps(const std::string& op, double ulps) {
  return {.limits = {{.scope = {.operators = {op}}, .ulps = ulps}}};
}

TEST(Noisy, EachRuleCoversFloat32AndLittleMore) {
  struct Primitive {
    const char* name;
    std::function<Noisy(Noisy, Noisy)> rule;
    std::function<float(float, float)> plain;
  };
  const std::vector<Primitive> primitives = {
      {"+", std::plus<>(), std::plus<>()},
      {"-", std::minus<>(), std::minus<>()},
      {"*", std::multiplies<>(), std::multiplies<>()},
      {"/", std::divides<>(), [](float a, float b) { return a * (1 / b); }},
      {"max", [](Noisy a, Noisy b) { return max(a, b); },
       [](float a, float b) { return std::max(a, b); }},
      {"min", [](Noisy a, Noisy b) { return min(a, b); },
       [](float a, float b) { return std::min(a, b); }},
      {"mean", [](Noisy a, Noisy) { return mean(a, 7); },
       [](float a, float) { return a * (1.0F / 7); }},
      {"reciprocal", [](Noisy a, Noisy) { return kMath.reciprocal(a); },
       [](float a, float) { return 1 / a; }},
      {"sqrt", [](Noisy a, Noisy) { return kMath.sqrt(a); },
       [](float a, float) { return std::sqrt(a); }},
      {"rsqrt", [](Noisy a, Noisy) { return kMath.rsqrt(a); },
       [](float a, float) { return 1 / std::sqrt(a); }},
      {"log", [](Noisy a, Noisy) { return kMath.log(a); },
       [](float a, float) { return std::log(a); }},
      {"exp", [](Noisy a, Noisy) { return kMath.exp(-a); },
       [](float a, float) { return std::exp2(-a * 1.44269504F); }},
  };
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::uniform_real_distribution<float> draw(0.01F, 20);
  // With exact operands a rule must cover its own step, and with noisy ones carry their error.
  for (const double error : {0.0, 1e-5}) {
    for (const auto& [name, rule, plain] : primitives) {
      double most_used = 0;
      for (int i = 0; i < 2000; ++i) {
        const float a = draw(random);
        const float b = draw(random);
        const auto off = [&](float x) {
          return Noisy(x * (random() % 2 == 0 ? 1 + error : 1 - error), x * error * (1 + 1e-9));
        };
        const Noisy y = rule(off(a), off(b));
        const double made = std::abs(plain(a, b) - y.value);
        ASSERT_LE(made, y.noise) << name << " of " << a << " and " << b;
        most_used = std::max(most_used, y.noise == 0 ? 1 : made / y.noise);
      }
      EXPECT_GT(most_used, error == 0 ? 0.1 : 0.9) << name;
    }
  }
}

TEST(Noisy, AFunctionGetsItsOperatorsLimitOrTheContractsIfThatIsWider) {
  using Function = Noisy (Arithmetic::*)(Noisy) const;
  for (const auto& [op, function] :
       std::vector<std::pair<std::string, Function>>{{"exp", &Arithmetic::exp},
                                                     {"log", &Arithmetic::log},
                                                     {"sqrt", &Arithmetic::sqrt},
                                                     {"rsqrt", &Arithmetic::rsqrt},
                                                     {"reciprocal", &Arithmetic::reciprocal}}) {
    const auto ulps = [rule = function](const Contract& contract) {
      const Noisy y = (Arithmetic(contract, kFloat16).*rule)(1e-6);
      return y.noise / std::abs(y.value) * 0x1p23;
    };
    const double usual = limit_of(call_of(op, {vector_of(kFloat32, {1})}).signature, {}).ulps;
    EXPECT_NEAR(ulps({}), usual, 1e-3) << op;
    EXPECT_NEAR(ulps(with_ulps(op, 40)), 40, 1e-3) << op;
    EXPECT_NEAR(ulps(with_ulps(op, 1)), usual, 1e-3) << op;
    EXPECT_NEAR(ulps(with_ulps("tanh", 40)), usual, 1e-3) << op;
  }
}

TEST(Noisy, ASumFollowsTheAccumulatorAndCarriesItsTermsNoise) {
  NoisyTerms exact;
  NoisyTerms noisy;
  for (int i = 0; i < 100; ++i) {
    exact.add(1);
    noisy.add({1, 0.01});
  }
  EXPECT_EQ(kMath.sum(exact).value, 100);
  EXPECT_DOUBLE_EQ(kMath.sum(exact).noise, SumNoise({}).quick(100, 100, 100));
  EXPECT_NEAR(kMath.sum(noisy).noise, 1, 1e-6);
  const Arithmetic narrow({.accumulator = Accumulator::kFloat16}, kFloat32);
  EXPECT_DOUBLE_EQ(narrow.sum(exact).noise, 0x1p13 * kMath.sum(exact).noise);
}

TEST(Noisy, MaskedElementsLeaveASumItsNoise) {
  const Noisy masked = kMath.exp(Noisy(-kInfinity) - 3);
  EXPECT_EQ(masked.value, 0);
  EXPECT_LT(masked.noise, 1e-44);
  EXPECT_EQ(max({1, 0.25}, Noisy(-kInfinity) - 3).noise, 0.25);
  EXPECT_TRUE(std::isnan(max(std::nan(""), 1).value) && std::isnan(max(1, std::nan("")).value));
}

TEST(Noisy, ARoundingCostsWhatItReallyWould) {
  const Arithmetic math({}, kBFloat16);
  constexpr double kStep = 0x1p-7;
  EXPECT_EQ(math.may_round(1 + kStep).noise, 0);
  EXPECT_EQ(math.may_round(1 + kStep / 4).noise, kStep / 4);
  // Noise that reaches the midpoint may tip it to the further neighbour.
  EXPECT_EQ(math.may_round({1 + kStep / 4, kStep / 3}).noise, 3 * kStep / 4);
  EXPECT_EQ(math.rounded({1 + kStep / 4, kStep / 8}).value, 1);
  EXPECT_EQ(math.rounded({1 + kStep / 4, kStep / 8}).noise, 0);
  EXPECT_EQ(math.as_result({1.5, kStep}).noise, kStep);
  EXPECT_EQ(math.as_result({2 - kStep, 2 * kStep}).noise, 2.5 * kStep);
  EXPECT_EQ(math.may_round(0x1p-130).noise, 0);
  EXPECT_EQ(Arithmetic({}, kBFloat16, true).may_round(0x1p-130).noise, 0x1p-130);
}

}  // namespace
}  // namespace optest::testing
