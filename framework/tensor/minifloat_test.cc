// tools/tests/narrow_types_test.py compares every code and tie with ml_dtypes and en-dtypes.

#include "optest/tensor/minifloat.h"

#include <cmath>

#include "optest/tensor/rounding.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;

// The judge admits more than one result for these, so only this test pins what we store.
TEST(Minifloat, EncodesWhatATypeLacksAsMlDtypesDoes) {
  const std::array values = {3e38, -3e38, HUGE_VAL, -HUGE_VAL, std::nan(""), 0.0, -0.0, -1e-30};
  const std::vector<std::pair<DType, std::array<int, 8>>> rows = {
      {kFloat8E4M3Fn, {0x7F, 0xFF, 0x7F, 0xFF, 0x7F, 0, 0x80, 0x80}},
      {kFloat8E5M2, {0x7C, 0xFC, 0x7C, 0xFC, 0x7E, 0, 0x80, 0x80}},
      {kFloat8E4M3Fnuz, {0x80, 0x80, 0x80, 0x80, 0x80, 0, 0, 0}},
      {kFloat8E5M2Fnuz, {0x80, 0x80, 0x80, 0x80, 0x80, 0, 0, 0}},
      {kFloat8E8M0Fnu, {0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}},
      {kFloat4E2M1Fn, {0x7, 0xF, 0x7, 0xF, 0x8, 0, 0x8, 0x8}},
      {kHiFloat8, {0x6F, 0xEF, 0x6F, 0xEF, 0x80, 0, 0, 0}}};
  for (const auto& [dtype, codes] : rows) {
    for (size_t i = 0; i < values.size(); ++i) {
      EXPECT_EQ(Minifloat::of(dtype).encode(values[i]), codes[i])
          << name_of(dtype) << " " << values[i];
    }
  }
}

TEST(Minifloat, TheRowTheCodesAndTheRoundingAgree) {
  for (const DType dtype : narrow_types()) {
    if (!is_float(dtype)) continue;
    SCOPED_TRACE(name_of(dtype));
    const NumberFormat& format = format_of(dtype);
    const Minifloat& codec = Minifloat::of(dtype);
    const std::vector<double>& numbers = codec.numbers();
    EXPECT_EQ(numbers.back(), format.max);
    EXPECT_EQ(round_saturating(dtype, HUGE_VAL), format.max);
    EXPECT_EQ(round_as_ieee(dtype, overflow_threshold(format)), HUGE_VAL);
    EXPECT_EQ(round_as_ieee(dtype, std::nextafter(overflow_threshold(format), 0)), format.max);
    for (size_t i = 1; i < numbers.size(); ++i) {
      const double low = numbers[i - 1];
      const double high = numbers[i];
      const double tie = (low + high) / 2;
      EXPECT_EQ(ulp_at(tie, format), high - low) << tie;
      EXPECT_EQ(round_to(dtype, tie, Rounding::kFloor), low);
      EXPECT_EQ(round_to(dtype, tie, Rounding::kCeil), high);
      for (const double x : {low, std::nextafter(tie, low), tie, std::nextafter(tie, high)}) {
        EXPECT_EQ(codec.decode(codec.encode(x)), round_to(dtype, x)) << x;
      }
    }
  }
}

}  // namespace
}  // namespace optest::testing
