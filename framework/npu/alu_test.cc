#include "optest/npu/alu.h"

#include <bit>
#include <cmath>

#include "optest/npu/device.h"
#include "optest/tensor/rounding.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using npu::Op;

float evaluate(Op op, float a, float b = 0) {
  float result = 0;
  npu::find_lane_loop(op, DType::kFloat32)(&result, {&a, &b, nullptr}, 1);
  return result;
}

// Over a spread of all float32 patterns whose result is normal.
double worst_ulps(Op op, double (*exact)(double)) {
  double worst = 0;
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 9973) {
    const auto x = std::bit_cast<float>(static_cast<uint32_t>(bits));
    const double r = exact(x);
    if (!std::isnormal(x) || !std::isnormal(static_cast<float>(r))) continue;
    worst = std::max(worst, std::abs(evaluate(op, x) - r) / ulp_at(r, format_of(DType::kFloat32)));
  }
  return worst;
}

TEST(Instructions, KeepTheirDocumentedBounds) {
  EXPECT_LE(worst_ulps(Op::kExp, [](double x) { return std::exp(x); }), 1);
  EXPECT_LE(worst_ulps(Op::kLn, [](double x) { return std::log(x); }), 1);
  EXPECT_LE(worst_ulps(Op::kSqrt, [](double x) { return std::sqrt(x); }), 0.5);
  EXPECT_NEAR(worst_ulps(Op::kReciprocal, [](double x) { return 1 / x; }), 0x1p15, 16);
}

TEST(Instructions, OnlyTheApproximatedOnesFlush) {
  EXPECT_EQ(evaluate(Op::kDiv, 0x1p-130F, 0x1p-100F), 0);
  EXPECT_EQ(evaluate(Op::kLn, 0x1p-130F), -INFINITY);
  EXPECT_EQ(evaluate(Op::kExp, -90), 0);
  EXPECT_EQ(evaluate(Op::kMul, 0x1p-130F, 2), 0x1p-129F);
}

TEST(Instructions, ARepeatIsSummedAsATree) {
  // Serially, each small term would be lost against the first.
  std::vector<float> lanes(64, 0x1p-25F);
  lanes[0] = 1;
  float sum = 0;
  npu::reduce_repeats(Op::kAdd, DType::kFloat32, &sum, lanes.data(), 64);
  EXPECT_EQ(sum, 1 + 60 * 0x1p-25F);
}

TEST(Instructions, TheCubesTf32ModeKeepsTenBits) {
  using npu::Space;
  for (const bool tf32 : {false, true}) {
    npu::Device device(chip());
    const Tensor result = Tensor::empty(DType::kFloat32, {1});
    const npu::Global x = device.input("x", vector_of(DType::kFloat32, {1 + 0x1p-10 + 0x1p-20, 1}));
    const npu::Global y = device.output(result);
    device.launch(npu::Unit::kCube, 1, [&](npu::Core& core) {
      const npu::Tile staged = core.allocate(Space::kL1, DType::kFloat32, 1, 2);
      const npu::Tile a = core.allocate(Space::kL0A, DType::kFloat32, 1, 1);
      const npu::Tile b = core.allocate(Space::kL0B, DType::kFloat32, 1, 1);
      const npu::Tile c = core.allocate(Space::kL0C, DType::kFloat32, 1, 1);
      core.copy_in(staged, x);
      core.barrier();
      core.load(a, staged.part(0, 0, 1, 1));
      core.load(b, staged.part(0, 1, 1, 1));
      core.barrier();
      core.matmul(c, a, b, {.accumulate = false, .tf32 = tf32});
      core.barrier();
      core.copy_out(y, c);
    });
    EXPECT_EQ(result.to_doubles()[0], 1 + 0x1p-10 + (tf32 ? 0 : 0x1p-20));
  }
}

}  // namespace
}  // namespace optest::testing
