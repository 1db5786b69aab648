// The scan of a block in which nothing happens: every element is finite and passes, and none sets
// a record. Nearly all blocks are such, and knowing it only at the end leaves the loop no branch.

#include <algorithm>
#include <limits>

#include "optest/judge/metric_constants.h"
#include "optest/judge/scan.h"
#include "optest/tensor/rounding.h"

#define HWY_TARGET_INCLUDE "optest/judge/clean_scan.cc"
#include "optest/base/highway.h"
#include "optest/base/highway_doubles.h"

HWY_BEFORE_NAMESPACE();
namespace optest::HWY_NAMESPACE {
namespace {

// Whether any lane has one of those bits.
HWY_INLINE bool any_bits(Vector v, int64_t bits) {
  return !hn::AllTrue(
      kIntegers,
      hn::Eq(hn::And(hn::BitCast(kIntegers, v), hn::Set(kIntegers, bits)), hn::Zero(kIntegers)));
}

// What DIFF3 divides an error by.
HWY_INLINE Vector scale_of(Vector magnitude, Vector small) {
  return hn::IfThenElse(hn::Lt(magnitude, small), splat(1),
                        hn::Add(magnitude, splat(kDiffEpsilon)));
}

enum class Mode : uint8_t { kPlain, kCorrectlyRounded, kWithBias };

template <Mode Kind, bool HasSlack>
bool scan(const Limit& limit, const double* got, const double* expected, const double* slack,
          int64_t count, ScanState& state) {
  const NumberFormat& format = format_of(limit.dtype);
  const double least_normal = power_of_two(format.min_exponent);
  const Vector least_binade = splat(least_normal);
  const Vector exponent_bits = splat(std::numeric_limits<double>::infinity());
  const Vector small = splat(diff3_floor(limit.dtype));
  const Vector relative_record = splat(state.sums.max_relative);
  const double per_binade = power_of_two(format.fraction_bits);
  const Vector zero = hn::Zero(kDoubles);
  Vector error_sum = zero, reference_sum = zero, error_squares = zero, reference_squares = zero;
  Vector ulp_sum = zero, bias_sum = zero, bias_count = zero, unlike_bits = zero, slack_sum = zero;
  Vector max_error = zero, relative_excess = zero, any_small = zero, max_ulps = zero,
         max_excess = zero;

  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector y = hn::LoadU(kDoubles, got + i);
    const Vector r = hn::LoadU(kDoubles, expected + i);
    const Vector magnitude = hn::Abs(r);
    const Vector error = hn::Abs(hn::Sub(y, r));
    const Vector binade = hn::Max(hn::And(r, exponent_bits), least_binade);
    // A binade is a power of two, so negating its exponent inverts it.
    const Vector per_ulp = hn::BitCast(
        kDoubles, hn::Sub(hn::Set(kIntegers, int64_t{2046 + format.fraction_bits} << 52),
                          hn::BitCast(kIntegers, binade)));
    const Vector ulps = hn::Mul(error, per_ulp);
    error_sum = hn::Add(error_sum, error);
    reference_sum = hn::Add(reference_sum, magnitude);
    error_squares = hn::MulAdd(error, error, error_squares);
    reference_squares = hn::MulAdd(r, r, reference_squares);
    ulp_sum = hn::Add(ulp_sum, ulps);
    max_error = hn::Max(max_error, error);
    max_ulps = hn::Max(max_ulps, ulps);
    // Dividing would take as long as all the rest, so it waits until a record is known to fall.
    relative_excess =
        hn::Max(relative_excess, hn::NegMulAdd(scale_of(magnitude, small), relative_record, error));
    any_small = hn::Or(any_small, hn::VecFromMask(kDoubles, hn::Lt(magnitude, small)));

    Vector extra = zero;
    if constexpr (HasSlack) {
      extra = hn::LoadU(kDoubles, slack + i);
      slack_sum = hn::Add(slack_sum, extra);
      const Vector allowed = hn::MulAdd(splat(limit.ulps / per_binade), binade, extra);
      max_excess = hn::Max(max_excess, hn::NegMulAdd(allowed, splat(state.worst_share), error));
    }
    if constexpr (Kind == Mode::kPlain) {
      unlike_bits = hn::Or(unlike_bits, hn::Xor(y, r));
    } else {
      const Vector shifter = hn::Mul(binade, splat(0x1.8p52 / per_binade));
      const Vector sign = hn::And(r, splat(-0.0));
      const Vector rounded = hn::Or(hn::Sub(hn::Add(magnitude, shifter), shifter), sign);
      unlike_bits = hn::Or(unlike_bits, hn::Xor(y, rounded));
      if constexpr (Kind == Mode::kWithBias) {
        const auto counted = hn::And(hn::Ge(magnitude, least_binade),
                                     hn::Lt(hn::Mul(extra, per_ulp), splat(kWidestSlackForBias)));
        bias_sum = hn::MulAdd(hn::IfThenElseZero(counted, hn::Xor(hn::Sub(y, rounded), sign)),
                              per_ulp, bias_sum);
        bias_count = hn::Add(bias_count, hn::IfThenElseZero(counted, splat(1)));
      }
    }
  }

  Vector max_relative = relative_record;
  for (int64_t i = greatest(relative_excess) > 0 ? 0 : count; i < count; i += kLanes) {
    const Vector r = hn::LoadU(kDoubles, expected + i);
    max_relative = hn::Max(max_relative, hn::Div(hn::Abs(hn::Sub(hn::LoadU(kDoubles, got + i), r)),
                                                 scale_of(hn::Abs(r), small)));
  }
  const ErrorSums sums{count,
                       sum(error_sum),
                       sum(reference_sum),
                       sum(error_squares),
                       sum(reference_squares),
                       sum(ulp_sum),
                       sum(bias_sum),
                       sum(bias_count),
                       greatest(max_error),
                       greatest(max_relative),
                       greatest(max_ulps)};
  // NaN shows in the sums. Past the format's greatest binade, its ULP stops growing.
  const double top = 2 * power_of_two(format.max_exponent);
  const bool ordinary =
      sums.error < top && sums.squared_reference < top * top && sum(slack_sum) < kUnusableSlack;
  const bool within =
      HasSlack ? greatest(max_excess) <= 0 : sums.max_ulps <= limit.ulps * state.worst_share;
  const bool spoiled = Kind == Mode::kCorrectlyRounded
                           ? any_bits(unlike_bits, -1)
                           : limit.signed_zero && any_bits(unlike_bits, INT64_MIN);
  // A flushed zero may be within its limit, and must still be counted as flushed.
  const bool may_have_flushed =
      limit.may_flush && sums.max_ulps > 0.5 && any_bits(any_small, -1) && [&] {
        Vector least = least_binade;
        for (int64_t i = 0; i < count; i += kLanes) {
          least = hn::Min(least, hn::Abs(hn::LoadU(kDoubles, got + i)));
        }
        return hn::GetLane(hn::MinOfLanes(kDoubles, least)) == 0;
      }();
  if (!ordinary || !within || spoiled || may_have_flushed) return false;
  state.sums.merge(sums);
  return true;
}

bool scan_clean_at_width(const Limit& limit, const double* got, const double* expected,
                         const double* slack, int64_t count, ScanState& state) {
  if (count % kLanes != 0 || limit.absolute != 0 || limit.dtype == DType::kFloat64) return false;
  if (limit.correctly_rounded) {
    return slack == nullptr &&
           scan<Mode::kCorrectlyRounded, false>(limit, got, expected, slack, count, state);
  }
  if (is_low_precision(limit.dtype) && limit.ulps > 0) {
    return slack == nullptr
               ? scan<Mode::kWithBias, false>(limit, got, expected, slack, count, state)
               : scan<Mode::kWithBias, true>(limit, got, expected, slack, count, state);
  }
  return slack == nullptr ? scan<Mode::kPlain, false>(limit, got, expected, slack, count, state)
                          : scan<Mode::kPlain, true>(limit, got, expected, slack, count, state);
}

}  // namespace
}  // namespace optest::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace optest {

bool scan_clean_block(const Limit& limit, std::span<const double> got,
                      std::span<const double> expected, std::span<const double> slack,
                      ScanState& state) {
  return OPTEST_AT_WIDTH(scan_clean_at_width)(limit, got.data(), expected.data(),
                                              slack.empty() ? nullptr : slack.data(),
                                              std::ssize(got), state);
}

}  // namespace optest
#endif
