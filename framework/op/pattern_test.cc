#include "optest/op/pattern.h"

#include <algorithm>
#include <cmath>

#include "optest/op/registry.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;

std::vector<double> draw(const std::string& pattern, DType dtype, int64_t count,
                         uint64_t seed = 0) {
  const Tensor tensor = Tensor::empty(dtype, {count});
  fill(tensor, Pattern::parse(pattern), seed, 0);
  return tensor.to_doubles();
}

double share_below(const std::vector<double>& values, double bound) {
  const auto count = std::ranges::count_if(values, [&](double x) { return x < bound; });
  return static_cast<double>(count) / static_cast<double>(values.size());
}

TEST(Patterns, HaveTheirDistributions) {
  const std::vector<double> normal = draw("normal(5, 2)", kFloat32, 400000);
  for (const double z : {-3.0, -1.0, 0.0, 0.5, 2.0}) {
    EXPECT_NEAR(share_below(normal, 5 + 2 * z), std::erfc(-z / std::sqrt(2)) / 2, 0.003);
  }
  EXPECT_NEAR(share_below(draw("loguniform(1e-6, 1e2)", kFloat32, 100000), 1), 0.75, 0.01);
  const auto [least, greatest] = std::ranges::minmax(draw("uniform(-3, 4)", kInt8, 1000));
  EXPECT_EQ(least, -3);
  EXPECT_EQ(greatest, 3);
}

TEST(Patterns, ASeedAlwaysMeansTheSameData) {
  // From Philox's known first word, 0x6627e8d5.
  EXPECT_EQ(draw("uniform(0, 4294967296)", kFloat64, 1)[0], 0x6627E8D5 + 0.5);
  EXPECT_NE(draw("normal", kFloat32, 9, 1), draw("normal", kFloat32, 9, 2));
  const Call dense = draw_call(R"(op: "abs" shape: "300x301")");
  const Call strided = draw_call(R"(op: "abs" shape: "300x301" layout: "transposed" tile: "8x8")");
  EXPECT_TRUE(dense.inputs[0].to_doubles() == strided.inputs[0].to_doubles());
}

TEST(Patterns, KeepIntegersExactAndRefuseWhatDoesNotFit) {
  const Tensor tensor = Tensor::empty(kInt64, {2});
  fill(tensor, Pattern::parse("values(9007199254740993, -1)"), 0, 0);
  EXPECT_EQ(tensor.to_integers(), (std::vector<int64_t>{9007199254740993, -1}));
  EXPECT_TRUE(
      mentions(thrown_by([] { draw("uniform(0, 300)", kUInt8, 1); }), "is not a value of uint8"));
  EXPECT_TRUE(mentions(thrown_by([] { draw("uniform(2, 1)", kFloat32, 1); }), "the lower first"));
}

TEST(Patterns, PlantValuesFromTheLastAxisBack) {
  const std::string text = "arange(0,1) put(-1,0,-1) put(-2,1:,:1) put(-3,7,0)";
  EXPECT_EQ(Pattern::parse("Arange PUT(-1, 0, -1) put(-2, 1:, 0:1)put(-3,7,0)").text(),
            "arange(0,1) put(-1,0,-1) put(-2,1:,0) put(-3,7,0)");
  const Tensor tensor = Tensor::empty(kInt8, {3, 2});
  fill(tensor, Pattern::parse(text), 0, 0);
  EXPECT_EQ(tensor.to_integers(), (std::vector<int64_t>{0, -1, -2, 3, -2, 5}));
  EXPECT_TRUE(
      mentions(thrown_by([] { draw("0 put(300, 1)", kInt8, 2); }), "is not a value of int8"));
  EXPECT_TRUE(mentions(thrown_by([] { draw("0 put()", kInt8, 2); }), "needs a value"));
}

TEST(Patterns, StayNearTheirPointsAndWithinTheirBounds) {
  const std::vector<double> near = draw("near(3)", kFloat32, 10000);
  for (const double x : {3.0F, std::nextafter(3.0F, 4.0F), std::nextafter(3.0F, 0.0F)}) {
    EXPECT_GT(std::ranges::count(near, x), 50);
  }
  EXPECT_GE(std::ranges::min(near), 1.5);
  EXPECT_LE(std::ranges::max(near), 6);
  EXPECT_EQ(std::ranges::min(draw("near(127)", kInt8, 1000)), 124);
  EXPECT_EQ(std::ranges::max(draw("near(0)", kUInt64, 1000)), 3);
  const std::vector<double> spread = draw("spread(1, 65536)", kInt32, 100000);
  EXPECT_NEAR(share_below(spread, -255.5), 0.25, 0.01);
  EXPECT_EQ(std::ranges::count(spread, 0), 0);
  EXPECT_EQ(draw("every(0x3C00)", kFloat16, 2), (std::vector<double>{1, 1 + 0x1p-10}));
}

TEST(Registries, TakeAnOperatorOnceAndWhole) {
  Registry registry;
  Operator op = Registry::global()["exp"];
  registry.add(op);
  EXPECT_TRUE(mentions(thrown_by([&] { registry.add(op); }), "registered twice"));
  op.name = "MyExp";
  registry.add(op);
  EXPECT_EQ(registry["MyExp"].name, "MyExp");
  op.reference = nullptr;
  EXPECT_TRUE(mentions(thrown_by([&] { registry.add(op); }), "needs a shape rule, a reference"));
}

}  // namespace
}  // namespace optest::testing
