// Formulas that the limits of softmax, var and the norms must admit, and those they must not.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "optest/ops/reduce/evaluate.h"
#include "optest/tensor/rounding.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;
using Row = std::vector<float>;

// Judges a kernel that maps each row of x to its results.
Verdict verdict_of(const Call& call, const std::function<Row(const Row&)>& kernel,
                   const Contract& contract = {}) {
  const Tensor output = Tensor::empty(call.output().dtype, call.output().shape);
  Row x(call.inputs[0].shape().back());
  for (int64_t row = 0; row < call.inputs[0].size() / std::ssize(x); ++row) {
    call.inputs[0].read(row * std::ssize(x), x);
    const Row y = kernel(x);
    output.write(row * std::ssize(y), std::span<const float>(y));
  }
  return judge(call, output, contract);
}

Row input_row(const Call& call, size_t input, float absent) {
  Row row(call.inputs[0].shape().back(), absent);
  if (call.signature.has_input(input)) call.inputs[input].read(0, row);
  return row;
}

struct Spread {
  float mean = 0;
  float squares = 0;
};
using Method = Spread (*)(const Row&);

template <class Accumulator>
Spread two_passes(const Row& x) {
  const Accumulator mean =
      std::accumulate(x.begin(), x.end(), Accumulator{0}) / static_cast<Accumulator>(x.size());
  Accumulator squares = 0;
  for (const float value : x) squares += (value - mean) * (value - mean);
  return {static_cast<float>(mean), static_cast<float>(squares)};
}

Spread welford(const Row& x) {
  Spread spread;
  float count = 0;
  for (const float value : x) {
    const float distance = value - spread.mean;
    spread.mean += distance / ++count;
    spread.squares += distance * (value - spread.mean);
  }
  return spread;
}

Spread uncentred(const Row& x) {
  return {0, std::inner_product(x.begin(), x.end(), x.begin(), 0.0F)};
}

struct Norm {
  Method method = two_passes<float>;
  int correction = 0;
  bool folded = false;  // as x a + b, with both made for each column
  // What is rounded to the inputs' type.
  bool rounds_scale = false;
  bool rounds_unit = false;
  bool rounds_product = false;
  Rounding last_rounding = Rounding::kNearestEven;

  Verdict on(const Call& call) const {
    const Row weight = input_row(call, 1, 1);
    const Row bias = input_row(call, 2, 0);
    const auto store = [&](bool rounds, float value, Rounding mode = Rounding::kNearestEven) {
      return rounds ? static_cast<float>(round_to(call.output().dtype, value, mode)) : value;
    };
    return verdict_of(call, [&](Row x) {
      const auto [mean, squares] = method(x);
      const float variance = squares / static_cast<float>(std::ssize(x) - correction);
      const float scale = store(rounds_scale, 1 / std::sqrt(variance + 1e-5F));
      for (size_t i = 0; i < x.size(); ++i) {
        const float factor = scale * weight[i];
        const float unit = store(rounds_unit, (x[i] - mean) * scale);
        x[i] = folded ? x[i] * factor + (bias[i] - mean * factor)
                      : store(rounds_product, unit * weight[i]) + bias[i];
        x[i] = store(true, x[i], last_rounding);
      }
      return x;
    });
  }
};

Call draw(const std::string& op, const std::string& shape, const std::string& data,
          const std::string& dtype = "float32") {
  return draw_call(fmt::format(R"(op: "{}" dtype: "{}" shape: "{}" input {{ data: "{}" }})", op,
                               dtype, shape, data));
}

TEST(NormLimits, AdmitTheListed16BitRoundingsAndNoOthers) {
  for (const char* dtype : {"float16", "bfloat16"}) {
    for (const auto& [op, shape] : {std::pair("rms_norm", "64x773, 773"),
                                    {"layer_norm", "64x773, 773"},
                                    {"layer_norm", "64x773, 773, 773"},
                                    {"layer_norm", "64x773, none, 773"}}) {
      SCOPED_TRACE(fmt::format("{} {} {}", op, dtype, shape));
      const Call call = draw(op, shape, "normal(0, 3)", dtype);
      const Method method = op[0] == 'r' ? uncentred : two_passes<float>;
      for (const int rounds : {0, 1, 2, 3}) {
        const Norm norm{
            .method = method, .rounds_unit = (rounds & 1) != 0, .rounds_product = rounds > 1};
        EXPECT_EQ(norm.on(call).explanation(), "");
      }
      EXPECT_FALSE((Norm{.method = method, .rounds_scale = true}.on(call).passed()));
      EXPECT_FALSE(
          (Norm{.method = method, .last_rounding = Rounding::kTruncate}.on(call).passed()));
    }
  }
}

TEST(NormLimits, WithoutAWeightThereIsOneRounding) {
  const Call call = draw("rms_norm", "1x773", "normal(0, 3)", "bfloat16");
  const Tensor output = rounded_reference(call);
  output.write(0, std::vector{1e4});
  const Element worst = judge(call, output, {}).worst.value_or(Element{});
  EXPECT_NEAR(worst.limit / ulp_at(worst.expected, format_of(kBFloat16)), 0.5, 0.01);
}

TEST(NormLimits, AProductThatOverflowsBeforeTheBiasMayStayInfinite) {
  const Call call = call_of(
      "layer_norm", {vector_of(kFloat16, {0, 0, 0, 0, 5}), vector_of(kFloat16, {1, 1, 1, 1, 4e4}),
                     vector_of(kFloat16, {0, 0, 0, 0, -5e4})});
  EXPECT_EQ(Norm{}.on(call).explanation(), "");
  EXPECT_EQ(Norm{.rounds_product = true}.on(call).explanation(), "");
}

TEST(MomentLimits, DividingByOneFewerFailsAtALargeMean) {
  const Call var = draw("var", "4x20000", "normal(100, 1)");
  const Call norm = draw("layer_norm", "4x20000, 20000, 20000", "normal(100, 1)");
  for (const Method method : {two_passes<double>, two_passes<float>, welford}) {
    for (const int correction : {0, 1}) {
      const auto variance = [&](const Row& x) {
        return Row{method(x).squares / static_cast<float>(std::ssize(x) - correction)};
      };
      EXPECT_EQ(verdict_of(var, variance).passed(), correction == 0);
      EXPECT_EQ((Norm{method, correction}.on(norm).passed()), correction == 0);
    }
  }
}

TEST(MomentLimits, AdmitOrdinaryMethodsAtAnyMean) {
  for (const char* data : {"normal(0, 1)", "uniform(0.25, 1)", "normal(65, 1)", "normal(-120, 1)",
                           "normal(1000, 0.1)", "arange(-4, 0.001)", "1003.3"}) {
    for (const char* shape : {"500x2", "200x7", "40x173", "9x1025", "3x8193"}) {
      SCOPED_TRACE(fmt::format("{} {}", data, shape));
      const Call var = draw("var", shape, data);
      const Call norm =
          draw("layer_norm", fmt::format("{0}, {1}, {1}", shape, var.inputs[0].shape()[1]), data);
      for (const Method method : {two_passes<float>, welford}) {
        // On evenly rising data, a running mean rounds the same way at every step.
        if (method == welford && data[0] == 'a') continue;
        const auto variance = [&](const Row& x) {
          return Row{method(x).squares / static_cast<float>(x.size())};
        };
        EXPECT_EQ(verdict_of(var, variance).explanation(), "");
        EXPECT_EQ(Norm{method}.on(norm).explanation(), "");
        EXPECT_EQ((Norm{.method = method, .folded = true}.on(norm).explanation()), "");
      }
    }
  }
}

float plain_logsumexp(const Row& x) {
  const float top = std::ranges::max(x);
  float sum = 0;
  for (const float value : x) sum += std::exp(value - top);
  return top + std::log(sum);
}

Row minus_logsumexp(Row x) {
  const float total = plain_logsumexp(x);
  for (float& value : x) value -= total;
  return x;
}

TEST(SoftmaxLimits, TheLogsumexpMayBeSubtractedOnlyFromLogitsOfAUsualSize) {
  for (const char* data :
       {"normal(0, 1)", "normal(60, 1)", "normal(-1000, 1)", "normal(1030, 5)"}) {
    for (const char* shape : {"300x2", "40x173"}) {
      EXPECT_EQ(verdict_of(draw("log_softmax", shape, data), minus_logsumexp).explanation(), "");
    }
  }
  for (const char* data : {"1e8", "-3e38", "normal(1e5, 1)"}) {
    EXPECT_FALSE(verdict_of(draw("log_softmax", "9x2", data), minus_logsumexp).passed()) << data;
  }
}

TEST(SoftmaxLimits, ALargeLogsumexpIsMoreThanItsMax) {
  for (const char* data : {"4e6", "normal(-2e6, 1)"}) {
    const Call call = draw("logsumexp", "9x2", data);
    EXPECT_TRUE(verdict_of(call, [](const Row& x) { return Row{plain_logsumexp(x)}; }).passed());
    EXPECT_FALSE(verdict_of(call, [](const Row& x) { return Row{std::ranges::max(x)}; }).passed());
  }
}

TEST(SoftmaxLimits, InheritTheContractsLimitForExp) {
  const auto loose_softmax = [](Row x) {
    const float total = plain_logsumexp(x);
    for (size_t i = 0; i < x.size(); ++i) x[i] = std::exp(x[i] - total) * (i == 0 ? 1.00001F : 1);
    return x;
  };
  const Call call = draw("softmax", "9x7", "normal(0, 1)");
  EXPECT_FALSE(verdict_of(call, loose_softmax).passed());
  const Contract contract{.limits = {{.scope = {.operators = {"exp"}}, .ulps = 100}}};
  EXPECT_TRUE(verdict_of(call, loose_softmax, contract).passed());
}

// Only an operator without one falls back on its reference.
TEST(LineMap, HasNoBaselineUnlessItIsGivenOne) {
  EXPECT_FALSE(reduce::operator_of({.name = "plain"}).baseline);
}

}  // namespace
}  // namespace optest::testing
