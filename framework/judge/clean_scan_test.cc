#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>

#include "optest/judge/scan.h"
#include "optest/op/pattern.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

constexpr size_t kCount = 64;

// Whatever the short way accepts, the long way must pass too, and with the same figures.
TEST(CleanScan, AgreesWithTheFullScan) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  int accepted = 0;
  int refused = 0;
  for (uint64_t judged = 0; judged < 3000; ++judged) {
    const DType dtype = float_types()[judged % 3];
    const bool rounded = judged / 3 % 3 == 0;
    const Limit limit{.dtype = dtype,
                      .ulps = rounded ? 0.5 : 2,
                      .correctly_rounded = rounded,
                      .signed_zero = judged % 2 == 0,
                      .may_flush = judged % 5 != 0};
    const Tensor drawn = Tensor::empty(DType::kFloat64, {kCount});
    fill(drawn, Pattern::spread(1e-6, 1e3), judged, 0);
    std::vector<double> expected = drawn.to_doubles();
    const NumberFormat& format = format_of(dtype);
    const std::array odd = {1.0,       0.0,         -0.0, 0.7 * ulp_at(0, format), 1.5 * format.max,
                            kInfinity, std::nan("")};
    const size_t at = judged % kCount;
    expected[at] = odd[judged / 9 % odd.size()];
    std::vector<double> got = expected;
    for (double& value : got) value = round_to(dtype, value);
    const std::array spoiled = {got[at],
                                got[at],
                                -got[at],
                                0.0,
                                got[at] + ulp_at(1, format),
                                got[at] + 3 * ulp_at(1, format),
                                std::nan("")};
    got[at] = spoiled[judged / 63 % spoiled.size()];
    const std::vector<double> slack(judged / 3 % 3 == 2 ? kCount : 0,
                                    judged % 11 == 0 ? kInfinity : 1e-9);

    ScanState quick{.worst_share = 1};
    if (!scan_clean_block(limit, got, expected, slack, quick)) {
      ++refused;
      continue;
    }
    ++accepted;
    ScanState full{.worst_share = 1};
    std::array<int32_t, kCount> suspects{};
    ASSERT_EQ(scan_block(limit, got, expected, slack, full, suspects.data()), 0) << judged;
    ASSERT_EQ(quick.sums.count, full.sums.count) << judged;
    for (const auto figure :
         {&ErrorSums::error, &ErrorSums::reference, &ErrorSums::squared_error,
          &ErrorSums::squared_reference, &ErrorSums::ulps, &ErrorSums::bias, &ErrorSums::max_error,
          &ErrorSums::max_relative, &ErrorSums::max_ulps}) {
      ASSERT_DOUBLE_EQ(quick.sums.*figure, full.sums.*figure) << judged;
    }
  }
  EXPECT_GT(accepted, 300);
  EXPECT_GT(refused, 300);
}

}  // namespace
}  // namespace optest
