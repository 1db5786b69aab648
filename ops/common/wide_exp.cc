// exp, which is most of the work of many references. SLEEF's takes one vector for each call, and
// so waits on its own latency; this loop keeps several in flight.

#include <array>
#include <cstring>
#include <limits>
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

// Adding this rounds to a whole n, and leaves the biased exponent of 2^n in the low bits.
constexpr double kShifter = 0x1.8p52 + 1023;

HWY_INLINE Vector power_of_two(Vector shifted) {
  return hn::BitCast(kDoubles, hn::ShiftLeft<52>(hn::BitCast(kWords, shifted)));
}

// Enough independent chains of multiplications to keep the units busy.
constexpr size_t kChains = 8;
constexpr size_t kGroup = kChains * kLanes;
using Group = std::array<Vector, kChains>;

template <class Step>
HWY_INLINE void for_each_chain(Step step) {
#pragma GCC unroll 8
  for (size_t i = 0; i < kChains; ++i) step(i);
}

// Replaces x by e^x / 2^n, for the n nearest to x / ln 2, and returns n plus the shifter.
HWY_INLINE Group reduced_exp(Group& x) {
  constexpr double kLn2High = 0x1.62E42FEEp-1;  // short enough that n times it is exact
  constexpr double kLn2Low = 0x1.A39EF35793C76p-33;
  // From ops/common/fit_polynomials.py.
  constexpr std::array kSeries = {2.510038319586702e-08,
                                  2.7620085455018414e-07,
                                  2.7557268464831627e-06,
                                  2.4801521302241082e-05,
                                  0.00019841269863050506,
                                  0.001388888891720967,
                                  0.008333333333330063,
                                  0.041666666666624136,
                                  0.16666666666666669,
                                  0.5000000000000001,
                                  1.0,
                                  1.0};
  Group shifted{};
  Group r{};
  for_each_chain([&](size_t i) HWY_ATTR {
    shifted[i] = hn::MulAdd(x[i], splat(std::numbers::log2e), splat(kShifter));
    const Vector n = hn::Sub(shifted[i], splat(kShifter));
    r[i] = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x[i]));
    x[i] = splat(kSeries[0]);
  });
#pragma GCC unroll 11
  for (size_t k = 1; k < kSeries.size(); ++k) {
    for_each_chain([&](size_t i) HWY_ATTR { x[i] = hn::MulAdd(x[i], r[i], splat(kSeries[k])); });
  }
  return shifted;
}

// For arguments of any kind. Scaling in two steps lets a result overflow or underflow by itself.
HWY_NOINLINE void extreme_exp(const double* in, double* out) {
  bool saturates = true;
  for_each_chain([&](size_t i) HWY_ATTR {
    saturates &=
        hn::AllTrue(kDoubles, hn::Gt(hn::Abs(hn::LoadU(kDoubles, in + i * kLanes)), splat(746)));
  });
  if (saturates) {
    for_each_chain([&](size_t i) HWY_ATTR {
      const auto vanishes = hn::Lt(hn::LoadU(kDoubles, in + i * kLanes), hn::Zero(kDoubles));
      hn::StoreU(hn::IfThenZeroElse(vanishes, splat(std::numeric_limits<double>::infinity())),
                 kDoubles, out + i * kLanes);
    });
    return;
  }
  Group x{};
  for_each_chain([&](size_t i) HWY_ATTR {
    x[i] = hn::LoadU(kDoubles, in + i * kLanes);
    x[i] = hn::IfThenZeroElse(hn::Lt(x[i], splat(-746)),
                              hn::IfThenElse(hn::Gt(x[i], splat(710)), splat(710), x[i]));
  });
  const Group shifted = reduced_exp(x);
  for_each_chain([&](size_t i) HWY_ATTR {
    const Vector half =
        hn::MulAdd(hn::Sub(shifted[i], splat(kShifter)), splat(0.5), splat(kShifter));
    const Vector rest = hn::Add(hn::Sub(shifted[i], half), splat(kShifter));
    const Vector y = hn::Mul(hn::Mul(x[i], power_of_two(half)), power_of_two(rest));
    hn::StoreU(hn::IfThenZeroElse(hn::Lt(hn::LoadU(kDoubles, in + i * kLanes), splat(-746)), y),
               kDoubles, out + i * kLanes);
  });
}

HWY_INLINE void exp_of_group(const double* in, double* out) {
  Group x{};
  Vector size = hn::Zero(kDoubles);  // a sum, so that NaN shows
  for_each_chain([&](size_t i) HWY_ATTR {
    x[i] = hn::LoadU(kDoubles, in + i * kLanes);
    size = hn::Add(size, hn::Abs(x[i]));
  });
  if (HWY_UNLIKELY(!hn::AllTrue(kDoubles, hn::Lt(size, splat(700))))) return extreme_exp(in, out);
  const Group shifted = reduced_exp(x);
  for_each_chain([&](size_t i) HWY_ATTR {
    hn::StoreU(hn::Mul(x[i], power_of_two(shifted[i])), kDoubles, out + i * kLanes);
  });
}

void exp_at_width(const double* x, double* y, size_t count) {
  size_t i = 0;
  for (; i + kGroup <= count; i += kGroup) exp_of_group(x + i, y + i);
  if (i == count) return;
  std::array<double, kGroup> tail{};
  std::memcpy(tail.data(), x + i, (count - i) * sizeof(double));
  extreme_exp(tail.data(), tail.data());
  std::memcpy(y + i, tail.data(), (count - i) * sizeof(double));
}

}  // namespace
}  // namespace optest::wide::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace optest::wide {

void exp(In x, Out y) { OPTEST_AT_WIDTH(exp_at_width)(x.data(), y.data(), x.size()); }

}  // namespace optest::wide
#endif
