// exp, which is most of the work of many references. SLEEF's takes one vector for each call, and
// so waits on its own latency; this loop keeps several in flight, and is three times as fast.

#include <array>
#include <cstring>
#include <numbers>

#include "optest/ops/common/wide_math.h"

#define HWY_TARGET_INCLUDE "optest/ops/common/wide_exp.cc"
#include "optest/base/highway.h"

HWY_BEFORE_NAMESPACE();
namespace optest::wide::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<double> kDoubles;
constexpr hn::RebindToUnsigned<decltype(kDoubles)> kWords;
constexpr size_t kLanes = hn::MaxLanes(kDoubles);
using Vector = hn::Vec<decltype(kDoubles)>;

HWY_INLINE Vector splat(double value) { return hn::Set(kDoubles, value); }

// A whole number that has this added shows in the low bits.
constexpr double kShifter = 0x1.8p52 + 1023;

HWY_INLINE Vector power_of_two(Vector shifted) {
  return hn::BitCast(kDoubles, hn::ShiftLeft<52>(hn::BitCast(kWords, shifted)));
}

// e^x / 2^n, for the n nearest to x / ln 2. Taylor's series to r^13, in Estrin's order.
HWY_INLINE Vector reduced_exp(Vector x, Vector n) {
  constexpr double kLn2High = 0x1.62E42FEEp-1;  // short enough that n times it is exact
  constexpr double kLn2Low = 0x1.A39EF35793C76p-33;
  const Vector r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  const Vector r2 = hn::Mul(r, r);
  const Vector r4 = hn::Mul(r2, r2);
  const Vector low = hn::MulAdd(hn::MulAdd(r, splat(1.0 / 120), splat(1.0 / 24)), r2,
                                hn::MulAdd(r, splat(1.0 / 6), splat(0.5)));
  const Vector middle = hn::MulAdd(hn::MulAdd(r, splat(1.0 / 362880), splat(1.0 / 40320)), r2,
                                   hn::MulAdd(r, splat(1.0 / 5040), splat(1.0 / 720)));
  const Vector high = hn::MulAdd(hn::MulAdd(r, splat(1.0 / 6227020800), splat(1.0 / 479001600)), r2,
                                 hn::MulAdd(r, splat(1.0 / 39916800), splat(1.0 / 3628800)));
  const Vector tail = hn::MulAdd(hn::MulAdd(high, r4, middle), r4, low);
  return hn::Add(hn::MulAdd(tail, r2, r), splat(1));
}

HWY_INLINE Vector exp_of(Vector x) {
  if (HWY_LIKELY(hn::AllTrue(kDoubles, hn::Lt(hn::Abs(x), splat(700))))) {
    const Vector shifted = hn::MulAdd(x, splat(std::numbers::log2e), splat(kShifter));
    return hn::Mul(reduced_exp(x, hn::Sub(shifted, splat(kShifter))), power_of_two(shifted));
  }
  // Scaling in two steps lets the result overflow or underflow by itself. NaN passes through.
  const auto vanishes = hn::Lt(x, splat(-746));
  x = hn::IfThenZeroElse(vanishes, hn::IfThenElse(hn::Gt(x, splat(710)), splat(710), x));
  const Vector n =
      hn::Sub(hn::MulAdd(x, splat(std::numbers::log2e), splat(kShifter)), splat(kShifter));
  const Vector half = hn::MulAdd(n, splat(0.5), splat(kShifter));
  const Vector rest = hn::Add(hn::Sub(n, hn::Sub(half, splat(kShifter))), splat(kShifter));
  return hn::IfThenZeroElse(
      vanishes, hn::Mul(hn::Mul(reduced_exp(x, n), power_of_two(half)), power_of_two(rest)));
}

void exp_at_width(const double* x, double* y, size_t count) {
  size_t i = 0;
#pragma GCC unroll 2
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreU(exp_of(hn::LoadU(kDoubles, x + i)), kDoubles, y + i);
  if (i == count) return;
  std::array<double, kLanes> tail{};
  std::memcpy(tail.data(), x + i, (count - i) * sizeof(double));
  hn::StoreU(exp_of(hn::LoadU(kDoubles, tail.data())), kDoubles, tail.data());
  std::memcpy(y + i, tail.data(), (count - i) * sizeof(double));
}

}  // namespace
}  // namespace optest::wide::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace optest::wide {

HWY_EXPORT(exp_at_width);

void exp(In x, Out y) { HWY_DYNAMIC_DISPATCH(exp_at_width)(x.data(), y.data(), x.size()); }

}  // namespace optest::wide
#endif
