// The metrics, and the rules for single elements.

#include "optest/judge/judge.h"

#include <cmath>

#include "optest/tensor/rounding.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;
using Doubles = std::vector<double>;

Verdict verdict_of(const std::string& op, DType dtype, const std::vector<Doubles>& inputs,
                   const Doubles& output, const Contract& contract = {},
                   const JudgeOptions& options = {}) {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const Doubles& values : inputs) tensors.push_back(vector_of(dtype, values));
  const Call call = call_of(op, tensors);
  return judge(call, Tensor::from(call.output().dtype, call.output().shape, output), contract,
               options);
}

bool passes(const std::string& op, DType dtype, const std::vector<Doubles>& inputs,
            const Doubles& output, const Contract& contract = {}) {
  return verdict_of(op, dtype, inputs, output, contract).passed();
}

Contract preset(const char* name) { return Contract::preset(name).value_or(Contract{}); }

TEST(Metrics, MatchValuesWorkedByHand) {
  // r = 1, 2, 4, 0 and y - r = 0.5, 0, -1, 0.25.
  const Verdict verdict = verdict_of("abs", kFloat16, {{1, -2, 4, 0}}, {1.5, 2, 3, 0.25});
  const Metrics& metrics = verdict.metrics;
  EXPECT_DOUBLE_EQ(metrics.diff1, 1.75 / (7 + 1e-9));
  EXPECT_DOUBLE_EQ(metrics.diff2, std::sqrt(1.3125 / (21 + 1e-9)));
  EXPECT_DOUBLE_EQ(metrics.diff3, 0.5 / (1 + 1e-9));
  EXPECT_EQ(metrics.diff3_2, 1);
  EXPECT_EQ(metrics.max_ulp, 0x1p22);  // 0.25, in steps of the least subnormal
  EXPECT_EQ(metrics.mean_ulp, (512 + 0 + 256 + 0x1p22) / 4);
  EXPECT_EQ(verdict.counts.wrong, 3);
  EXPECT_TRUE(mentions(verdict.explanation(), "worst [2]: got 3 (0x4200), expected 4 (0x4400)"));
}

TEST(Metrics, OfAPassGiveTheShareOfTheLimitAndTheBias) {
  // The roots 2, 3 and 4 are off by 1, -2 and 0 ULP, of a limit of 2.
  const Verdict verdict = verdict_of("sqrt", kFloat16, {{4, 9, 16}}, {2 + 0x1p-9, 3 - 0x1p-8, 4});
  EXPECT_TRUE(verdict.passed());
  EXPECT_EQ(verdict.metrics.limit_used, 1);
  EXPECT_EQ(verdict.metrics.mean_ulp, 1);
  EXPECT_DOUBLE_EQ(verdict.metrics.bias, -1.0 / 3);
  EXPECT_EQ(verdict.worst.value_or(Element{}).index, Dims{1});
}

TEST(Elements, TheLimitIsSharp) {
  EXPECT_TRUE(passes("sqrt", kFloat32, {{4}}, {2 + 3 * 0x1p-22}));
  EXPECT_FALSE(passes("sqrt", kFloat32, {{4}}, {2 + 4 * 0x1p-22}));
}

TEST(Elements, OneWrongAmongManyFailsWhereverItIs) {
  const Call call = draw_call(R"(op: "exp" shape: "131077")");
  for (const int64_t position : {0, 511, 512, 65536, 131075, 131076}) {
    const Tensor output = rounded_reference(call);
    output.write(position, Doubles{output.to_doubles()[position] * (1 + 0x1p-20)});
    const Verdict verdict = judge(call, output, {});
    EXPECT_EQ(verdict.counts.wrong, 1);
    EXPECT_EQ(verdict.first_wrong, Dims{position});
  }
}

TEST(Elements, CorrectRoundingTakesTiesToEven) {
  EXPECT_TRUE(passes("add", kFloat16, {{2048}, {1}}, {2048}));
  EXPECT_FALSE(passes("add", kFloat16, {{2048}, {1}}, {2050}));
}

TEST(Elements, IntegersAreComparedExactly) {
  const Tensor x = Tensor::empty(kInt64, {1});
  const Tensor y = Tensor::empty(kInt64, {1});
  x.write(0, std::vector<int64_t>{(int64_t{1} << 53) + 1});
  y.write(0, std::vector<int64_t>{int64_t{1} << 53});
  EXPECT_TRUE(mentions(judge(call_of("abs", {x}), y, {}).explanation(),
                       "got 9007199254740992, expected 9007199254740993"));
}

TEST(Elements, ClassesMustMatchAndHideNothing) {
  EXPECT_TRUE(passes("log", kFloat32, {{-1, 0, 1}}, {NAN, -INFINITY, 0}));
  EXPECT_FALSE(passes("log", kFloat32, {{-1, 0, 1}}, {NAN, -INFINITY, 5}));
  EXPECT_FALSE(passes("log", kFloat32, {{0}}, {INFINITY}));
  EXPECT_FALSE(passes("log", kFloat32, {{-1}}, {0}));
  EXPECT_FALSE(passes("log", kFloat32, {{2}}, {NAN}));
  EXPECT_FALSE(passes("sum", kFloat32, {{INFINITY, 1}}, {1}));
}

TEST(Elements, TheSignOfZeroCountsWhereIeeeFixesIt) {
  EXPECT_FALSE(passes("neg", kFloat32, {{0}}, {0}));
  EXPECT_FALSE(passes("sqrt", kFloat32, {{-0.0}}, {0}));
  EXPECT_FALSE(passes("mul", kFloat16, {{-1e-7}, {1e-7}}, {0}));
  EXPECT_TRUE(passes("relu", kFloat32, {{-0.0}}, {0}));
  EXPECT_TRUE(passes("sum", kFloat32, {{-0.0, -0.0}}, {0}));
}

TEST(Elements, Overflow) {
  EXPECT_TRUE(
      passes("exp", kFloat32, {{88.5, 100}}, {INFINITY, INFINITY}));  // within a factor of 2
  EXPECT_FALSE(passes("exp", kFloat32, {{87}}, {INFINITY}));
  EXPECT_FALSE(passes("exp", kFloat16, {{11}}, {INFINITY}));
  EXPECT_FALSE(passes("exp", kFloat16, {{12}}, {65504}));
  EXPECT_FALSE(passes("add", kFloat16, {{65504}, {15}}, {INFINITY}));
  const Verdict some_order = verdict_of("sum", kFloat32, {{3e38, 3e38, -3e38}}, {INFINITY});
  EXPECT_TRUE(some_order.passed());
  EXPECT_EQ(some_order.counts.unjudged, 1);
}

TEST(Contracts, DefaultAllowsAndReportsFlushingButIeeeDoesNot) {
  const std::vector<Doubles> inputs = {{0x1p-130, 0x1p-100}, {0x1p100, 0x1p-30}};
  const Verdict flushed = verdict_of("mul", kFloat32, inputs, {0, 0});
  EXPECT_TRUE(flushed.passed());
  EXPECT_EQ(flushed.counts.flushed, 2);
  EXPECT_EQ(verdict_of("mul", kFloat32, inputs, {0, 0}, preset("ieee")).counts.wrong, 2);
  // Zero is within 3 ULP of 2^-148, but is a flush and not an error of 2 ULP.
  const Verdict tiny = verdict_of("exp2", kFloat32, {{-148}}, {0});
  EXPECT_EQ(tiny.counts.flushed, 1);
  EXPECT_EQ(tiny.metrics.limit_used, 0);
  EXPECT_TRUE(passes("gt", kFloat32, {{0x1p-130}, {0}}, {0}));
  EXPECT_FALSE(passes("mul", kFloat16, {{0x1p-20}, {1}}, {0}));
  EXPECT_TRUE(passes("mul", kFloat16, {{0x1p-20}, {1}}, {0}, {.flush_float16 = true}));
  EXPECT_FALSE(passes("concat", kFloat32, {{0x1p-130}}, {0}));
}

TEST(Contracts, RelaxedAdmitsFastMaths) {
  const double off = std::exp(20.0) + 30 * ulp_at(std::exp(20.0), format_of(kFloat32));
  EXPECT_FALSE(passes("exp", kFloat32, {{20}}, {off}));
  EXPECT_TRUE(passes("exp", kFloat32, {{20}}, {off}, preset("relaxed")));
  EXPECT_TRUE(passes("sin", kFloat32, {{1}}, {std::sin(1) + 4e-4}, preset("relaxed")));
  EXPECT_FALSE(passes("sin", kFloat32, {{1}}, {std::sin(1) + 6e-4}, preset("relaxed")));
}

TEST(Contracts, DeviceRulesForNanAndTies) {
  EXPECT_FALSE(passes("amax", kFloat32, {{1, NAN}}, {1}));
  EXPECT_TRUE(passes("amax", kFloat32, {{1, NAN}}, {1}, {.max_ignores_nan = true}));
  EXPECT_FALSE(passes("argmax", kFloat32, {{3, 3, 3, 1}}, {2}));
  EXPECT_TRUE(passes("argmax", kFloat32, {{3, 3, 3, 1}}, {2}, {.ties = Ties::kLast}));
  EXPECT_TRUE(passes("argmax", kFloat32, {{3, 3, 3, 1}}, {1}, {.ties = Ties::kAny}));
  EXPECT_FALSE(passes("argmax", kFloat32, {{3, 3, 3, 1}}, {3}, {.ties = Ties::kAny}));
}

TEST(Bias, TruncationFailsThoughEveryElementIsWithinItsLimit) {
  const auto truncated = [](const std::string& fields) {
    const Call call = draw_call(fields);
    Doubles values = call.inputs[0].to_doubles();
    for (double& x : values) x = round_to(kFloat16, std::exp(x), Rounding::kTruncate);
    return judge(call, vector_of(kFloat16, values), {});
  };
  const Verdict many = truncated(R"(op: "exp" dtype: "float16" shape: "4096")");
  EXPECT_EQ(many.counts.wrong, 0);
  EXPECT_TRUE(mentions(many.explanation(), "leans toward zero"));
  EXPECT_FALSE(
      truncated(R"x(op: "exp" dtype: "float16" shape: "40960" data: "normal put(0, 4096:)")x")
          .passed());
  // One value, however often, is no evidence.
  EXPECT_TRUE(truncated(R"(op: "exp" dtype: "float16" shape: "4096" data: "1")").passed());
}

TEST(Bias, IsTestedUnlessTheContractsNoiseCouldExplainIt) {
  const Call call = draw_call(R"x(op: "sum" dtype: "float16" shape: "8192x8" data: "normal")x");
  const Doubles x = call.inputs[0].to_doubles();
  Doubles sums(8192);
  for (size_t i = 0; i < x.size(); ++i) sums[i / 8] += x[i];
  for (double& sum : sums) sum = round_to(kFloat16, sum, Rounding::kTruncate);
  const auto under = [&](double noise_factor) {
    return judge(call, vector_of(kFloat16, sums),
                 {.limits = {{.ulps = 1, .noise_factor = noise_factor}}});
  };
  EXPECT_TRUE(mentions(under(2).explanation(), "leans toward zero"));
  EXPECT_TRUE(under(0x1p14).passed());
}

TEST(Weakness, IsFlaggedWhenZerosWouldPass) {
  EXPECT_TRUE(verdict_of("sum", kFloat32, {{1e8, 1, -1e8}}, {1}).weak);
  EXPECT_FALSE(verdict_of("sum", kFloat32, {{1, 2}}, {3}).weak);
  EXPECT_FALSE(verdict_of("sum", kFloat32, {{0, 0}}, {0}).weak);
}

TEST(Goldens, StandInForTheReference) {
  const auto against = [](const Tensor& golden) {
    return verdict_of("sqrt", kFloat32, {{4}}, {2}, {}, {.golden = golden});
  };
  EXPECT_TRUE(against(vector_of(kFloat64, {2})).passed());
  EXPECT_FALSE(against(vector_of(kFloat64, {2.001})).passed());
  EXPECT_THROW(against(vector_of(kFloat64, {2, 2})), Error);
  // A second look at an element must not bring our own reference back.
  for (const auto& [op, dtype] :
       {std::pair("sum", kFloat64), {"amax", kFloat64}, {"argmax", kInt64}}) {
    const JudgeOptions wrong{.golden = Tensor::from(dtype, {}, {0})};
    EXPECT_FALSE(verdict_of(op, kFloat32, {{0, 1}}, {1}, {}, wrong).passed()) << op;
  }
}

}  // namespace
}  // namespace optest::testing
