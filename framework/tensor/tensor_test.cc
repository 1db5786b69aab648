#include "optest/tensor/tensor.h"

#include <cmath>

#include "optest/base/simd.h"
#include "optest/tensor/fractal.h"
#include "optest/tensor/philox.h"
#include "optest/tensor/rounding.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;
using Doubles = std::vector<double>;

Tensor counting(const Dims& shape, DType dtype = kFloat32) {
  Tensor tensor = Tensor::empty(dtype, shape);
  fill(tensor, Pattern::parse("arange"), 0, 0);
  return tensor;
}

TEST(Rounding, FromDoubleRoundsOnce) {
  // Through float32, these would first land on the tie, and then round down to even.
  EXPECT_EQ(vector_of(kFloat16, {1 + 0x1p-11 + 0x1p-40}).to_doubles(), Doubles{1 + 0x1p-10});
  EXPECT_EQ(vector_of(kBFloat16, {1 + 0x1p-8 + 0x1p-40}).to_doubles(), Doubles{1 + 0x1p-7});
  EXPECT_EQ(Number((int64_t{1} << 60) + (int64_t{1} << 36) + 1).rounded_to(kFloat32),
            0x1p60 + 0x1p37);
}

TEST(Rounding, OverflowAndUnderflowFollowIeee) {
  EXPECT_EQ(vector_of(kFloat16, {65519.99, 65520, 0x1p-25, 0x1.01p-25, 1e300}).to_doubles(),
            (Doubles{65504, INFINITY, 0, 0x1p-24, INFINITY}));
  EXPECT_EQ(round_to(kFloat16, 1e9, Rounding::kTruncate), 65504);
  EXPECT_EQ(round_to(kFloat16, -1e9, Rounding::kFloor), -INFINITY);
  EXPECT_TRUE(std::signbit(vector_of(kBFloat16, {-1e-300}).to_doubles()[0]));
}

// Each 16-bit number, the midpoint above it, and both sides of that midpoint.
void expect_narrowing_matches_definition(DType dtype) {
  const Tensor patterns = Tensor::empty(dtype, {65536});
  fill(patterns, Pattern::parse("every"), 0, 0);
  std::vector<float> floats;
  for (const double x : patterns.to_doubles()) {
    const auto middle = static_cast<float>(x + ulp_at(x, format_of(dtype)) / 2);
    if (!std::isfinite(middle)) continue;
    floats.insert(floats.end(), {static_cast<float>(x), middle, std::nextafter(middle, -INFINITY),
                                 std::nextafter(middle, INFINITY)});
  }
  const Tensor from_floats = Tensor::empty(dtype, {std::ssize(floats)});
  from_floats.write(0, floats);
  Doubles defined;
  defined.reserve(floats.size());
  for (const float x : floats) defined.push_back(round_to(dtype, x));
  EXPECT_TRUE(from_floats.to_doubles() == defined);
  EXPECT_TRUE(vector_of(dtype, {floats.begin(), floats.end()}).to_doubles() == defined);
}

TEST(Rounding, EveryMidpointAtEveryVectorWidth) {
  for (const VectorWidth width : {VectorWidth::kBaseline, VectorWidth::kAvx512}) {
    limit_vector_width(width);
    expect_narrowing_matches_definition(kFloat16);
    expect_narrowing_matches_definition(kBFloat16);
  }
}

TEST(Tensors, ViewsReadInRowMajorOrder) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(x.permute({1, 0}).to_doubles(), (Doubles{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(x.with_layout({{2, 2}, {-3, -2}, 5}).to_doubles(), (Doubles{5, 3, 2, 0}));
  EXPECT_EQ(x.window({{1, 1}, {1, 1}}).broadcast_to({2, 1, 2}).to_doubles(), Doubles(4, 4));
  EXPECT_EQ(counting({}).size(), 1);
  EXPECT_TRUE(counting({3, 0, 2}).to_doubles().empty());
  EXPECT_THROW(x.with_layout({{2, 3}, {4, 1}, 0}), Error);
}

TEST(Tensors, PositionsGoBeyond32Bits) {
  const Tensor wide = counting({3}).broadcast_to({int64_t{1} << 40, 3});
  Doubles last(2);
  wide.read(wide.size() - 2, last);
  EXPECT_EQ(last, (Doubles{1, 2}));
  EXPECT_TRUE(mentions(thrown_by([] { parse_shape("4294967296x4294967296"); }), "overflows"));
  EXPECT_TRUE(
      mentions(thrown_by([] { Tensor::empty(kFloat32, {int64_t{1} << 50}); }), "this machine has"));
}

TEST(Tensors, SelfOverlapIsExact) {
  EXPECT_TRUE((Layout{{3, 3}, {2, 1}}).overlaps_itself());
  EXPECT_FALSE((Layout{{2, 3}, {3, 2}}).overlaps_itself());
  EXPECT_FALSE((Layout{{1, 3}, {0, -1}}).overlaps_itself());
}

TEST(Tensors, FractalsAreStoredByColumnBlock) {
  const Tensor matrix = counting({17, 9});
  const Tensor fractals = to_fractals(matrix);
  ASSERT_EQ(fractals.shape(), (Dims{2, 32, 8}));
  const Doubles stored = fractals.to_doubles();
  EXPECT_EQ(stored[8], 9);               // row 1, column 0
  EXPECT_EQ(stored[32 * 8 + 8], 9 + 8);  // row 1, column 8
  EXPECT_EQ(stored[32 * 8 + 9], 0);      // padding
  const Tensor back = Tensor::empty(kFloat32, {17, 9});
  from_fractals(fractals, back);
  EXPECT_EQ(back.to_doubles(), matrix.to_doubles());
}

TEST(PhiloxStream, MatchesTheKnownAnswers) {
  using Words = std::vector<uint32_t>;
  Words words(4);
  Philox{}.fill(0, words);
  EXPECT_EQ(words, (Words{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}));
  // The counter carries into its high half.
  Philox{1234, UINT64_MAX, 0}.fill(4, words);
  EXPECT_EQ(words, (Words{0xD115A128, 0x52FC7C75, 0xC7F33F17, 0x0F1539DB}));
}

}  // namespace
}  // namespace optest::testing
