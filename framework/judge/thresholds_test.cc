// The thresholds that are derived from data, and those that rest on a baseline or on a constant.

#include <algorithm>
#include <bit>
#include <cmath>

#include "optest/judge/judge.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;

// In float32: `lanes` interleaved sums within each of `splits` parts, forwards or backwards.
double ordered_sum(std::vector<double> terms, size_t lanes, size_t splits, bool backwards) {
  if (backwards) std::ranges::reverse(terms);
  std::vector<float> partials(lanes * splits);
  for (size_t i = 0; i < terms.size(); ++i) {
    partials[i * splits / terms.size() * lanes + i % lanes] += static_cast<float>(terms[i]);
  }
  float total = 0;
  for (const float partial : partials) total += partial;
  return total;
}

TEST(Sums, EveryOrdinaryOrderPassesOnAwkwardData) {
  for (const char* data :
       {"normal", "0.1", "uniform(1, 2)", "arange(-50, 0.001)", "values(1000.1, -1000)"}) {
    for (const int length : {3, 1000, 100003}) {
      const Call call = draw_call(fmt::format(R"(op: "sum" shape: "{}" data: "{}")", length, data));
      for (const auto& [lanes, splits] :
           {std::pair(1, 1), {4, 1}, {8, 1}, {32, 1}, {1, 3}, {16, 4}}) {
        for (const bool backwards : {false, true}) {
          const double sum = ordered_sum(call.inputs[0].to_doubles(), lanes, splits, backwards);
          EXPECT_TRUE(judge(call, Tensor::from(kFloat32, {}, {sum}), {}).passed())
              << data << " x " << length << " in " << lanes << " lanes and " << splits << " parts";
        }
      }
    }
  }
}

TEST(Sums, ADroppedTermFails) {
  const Call call = draw_call(R"(op: "sum" shape: "4096" data: "1")");
  EXPECT_FALSE(judge(call, Tensor::from(kFloat32, {}, {4095}), {}).passed());
}

Tensor with_ten_bits(const Tensor& tensor) {
  std::vector<float> values(tensor.size());
  tensor.read(0, values);
  for (float& x : values) x = std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~0x1FFFU);
  Tensor cut = Tensor::empty(kFloat32, tensor.shape());
  cut.write(0, values);
  return cut;
}

TEST(Products, Tf32FailsUnlessTheContractDeclaresIt) {
  const Call call = draw_call(R"(op: "matmul" shape: "40x1024, 1024x40")");
  const Tensor tf32 = run_baseline(
      call_of("matmul", {with_ten_bits(call.inputs[0]), with_ten_bits(call.inputs[1])}));
  const Verdict strict = judge(call, tf32, {});
  EXPECT_FALSE(strict.passed());
  EXPECT_TRUE(mentions(strict.explanation(), "up to "));  // Only the first 64 were refined.
  EXPECT_TRUE(judge(call, tf32, {.tf32 = true}).passed());
}

TEST(Products, OneCancellingElementDoesNotSwayTheBias) {
  // Row 0 is 2^20 + 1/32 - 2^20, where float32 rightly loses the 1/32: 128 ULP of bfloat16.
  const Call call =
      call_of("matmul", {Tensor::from(kBFloat16, {2, 3}, {0x1p20, 0x1p-5, -0x1p20, 1, 2, 3}),
                         Tensor::from(kBFloat16, {3, 1}, {1, 1, 1})});
  const Verdict verdict = judge(call, Tensor::from(kBFloat16, {2, 1}, {0, 6}), {});
  EXPECT_TRUE(verdict.passed());
  EXPECT_EQ(verdict.metrics.max_ulp, 128);
  EXPECT_EQ(verdict.metrics.bias, 0);
}

TEST(Baselines, EachOperatorsPlainFloat32VersionPassesEveryMethod) {
  for (const char* op : {"exp", "lgamma", "gelu", "pow", "sum", "var", "softmax", "layer_norm",
                         "cumsum", "matmul"}) {
    for (const char* dtype : {"float32", "float16"}) {
      const Call call =
          draw_call(fmt::format(R"(op: "{}" dtype: "{}" shape: "130x130")", op, dtype));
      for (const Method method : {Method::kDynamic, Method::kClassic, Method::kDualL2}) {
        EXPECT_EQ(judge(call, run_baseline(call), {}, {method}).explanation(), "")
            << op << " " << dtype;
      }
    }
  }
}

Verdict scaled(const Call& call, double kernel_factor, double baseline_factor,
               JudgeOptions options) {
  const auto times = [&](double factor) {
    std::vector<double> values = rounded_reference(call).to_doubles();
    for (double& value : values) value *= factor;
    return vector_of(call.output().dtype, values);
  };
  options.baseline = times(baseline_factor);
  return judge(call, times(kernel_factor), {}, options);
}

TEST(Baselines, ClassicAllowsTenTimesTheBaselineOrItsFloor) {
  const Call call = draw_call(R"(op: "exp" shape: "1000")");
  const JudgeOptions classic{Method::kClassic};
  EXPECT_TRUE(scaled(call, 1 + 0.9e-5, 1, classic).passed());
  EXPECT_FALSE(scaled(call, 1 + 1.1e-5, 1, classic).passed());
  EXPECT_TRUE(scaled(call, 1.009, 1.001, classic).passed());
  EXPECT_FALSE(scaled(call, 1.011, 1.001, classic).passed());
  const Call with_nan = draw_call(R"x(op: "exp" shape: "1000" data: "values(1, nan)")x");
  EXPECT_TRUE(scaled(with_nan, 1.002, 1, classic).passed());
  EXPECT_FALSE(scaled(with_nan, 1.004, 1, classic).passed());
}

TEST(Baselines, TheDualBenchmarkTightensByLevel) {
  const Call call = draw_call(R"x(op: "exp" shape: "1000" data: "uniform(0, 1)")x");
  EXPECT_TRUE(scaled(call, 1.0018, 1.001, {Method::kDualL0}).passed());
  EXPECT_FALSE(scaled(call, 1.0018, 1.001, {Method::kDualL1}).passed());
  EXPECT_TRUE(scaled(call, 1.0014, 1.001, {Method::kDualL1}).passed());
  EXPECT_FALSE(scaled(call, 1.0014, 1.001, {Method::kDualL2}).passed());
}

TEST(Baselines, AFiniteResultFailsWhereTheTypeOverflows) {
  const Call call = call_of("exp", {vector_of(kFloat16, {1, 20})});
  for (const Method method : {Method::kClassic, Method::kDualL0}) {
    EXPECT_TRUE(judge(call, vector_of(kFloat16, {M_E, INFINITY}), {}, {method}).passed());
    EXPECT_FALSE(judge(call, vector_of(kFloat16, {M_E, -7}), {}, {method}).passed());
  }
}

TEST(Baselines, LeaveOutWhatLiesBeyondAContractsDomain) {
  const Call call = call_of("sqrt", {vector_of(kFloat32, {4, 16})});
  const Contract contract{.limits = {{.domain_max = 10}}};
  EXPECT_TRUE(judge(call, vector_of(kFloat32, {2, 9}), contract, {Method::kClassic}).passed());
  EXPECT_FALSE(judge(call, vector_of(kFloat32, {3, 4}), contract, {Method::kClassic}).passed());
}

TEST(StaticThresholds, AreBlindToAFewZeroedElementsButTheDefaultIsNot) {
  const Call call = draw_call(R"x(op: "exp" shape: "1048576" data: "uniform(0, 1)")x");
  const Tensor output = rounded_reference(call);
  output.write(1000, std::vector<double>(8, 0));
  const std::vector<StaticThreshold> usual = {{Criterion::kDiff1, 3e-3}, {Criterion::kDiff2, 3e-3}};
  EXPECT_TRUE(judge(call, output, {}, {Method::kStaticOnly, usual}).passed());
  EXPECT_FALSE(judge(call, output, {}, {Method::kDynamic, usual}).passed());
  EXPECT_FALSE(judge(call, output, {}, {Method::kStaticOnly, {{Criterion::kDiff3, 0.5}}}).passed());
  output.write(0, std::vector<double>{NAN});
  EXPECT_FALSE(judge(call, output, {}, {Method::kStaticOnly, usual}).passed());
}

TEST(StaticThresholds, Diff4FailsErrorsThatAllLieOnOneSide) {
  const Call call = draw_call(R"(op: "exp" shape: "1000")");
  EXPECT_FALSE(scaled(call, 1.001, 1, {Method::kStaticOnly, {{Criterion::kDiff4, 1}}}).passed());
  EXPECT_TRUE(scaled(call, 1.001, 1, {Method::kStaticOnly, {{Criterion::kDiff4, -1}}}).passed());
  const Call few = draw_call(R"(op: "exp" shape: "99")");
  EXPECT_TRUE(scaled(few, 1.001, 1, {Method::kStaticOnly, {{Criterion::kDiff4, 1}}}).passed());
}

}  // namespace
}  // namespace optest::testing
