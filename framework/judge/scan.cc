#include "optest/judge/scan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "optest/judge/metric_constants.h"
#include "optest/judge/minifloat_rules.h"
#include "optest/tensor/rounding.h"

#define HWY_TARGET_INCLUDE "optest/judge/scan.cc"
#include "optest/base/highway.h"
#include "optest/base/highway_doubles.h"

HWY_BEFORE_NAMESPACE();
namespace optest::HWY_NAMESPACE {
namespace {

using Mask = hn::Mask<decltype(kDoubles)>;
using Lanes = std::array<double, kLanes>;

// The flags are compile-time, so that the loop carries only what the rule needs.
template <bool HasSlack, bool Rounds>
class Scanner {
 public:
  Scanner(const Limit& limit, ScanState& state, int32_t* suspects)
      : limit_(limit), format_(format_of(limit.dtype)), state_(state), suspects_(suspects) {}

  int64_t scan(const double* got, const double* expected, const double* slack, int64_t count) {
    // The floor keeps 1 / ULP finite for float64, which is only ever moved.
    const Vector least_binade = splat(power_of_two(std::max(format_.min_exponent, -900)));
    const Vector top_binade = splat(power_of_two(format_.max_exponent));
    const Vector epsilon = splat(power_of_two(-format_.fraction_bits));
    const Vector ulps_allowed = splat(limit_.ulps);
    const Vector absolute = splat(limit_.absolute);
    const Vector small = splat(diff3_floor(limit_.dtype));
    const Vector one = splat(1);
    const Vector zero = hn::Zero(kDoubles);
    const Mask any_sign = hn::FirstN(kDoubles, limit_.signed_zero ? 0 : kLanes);
    const Mask any_rounding = hn::FirstN(kDoubles, limit_.correctly_rounded ? 0 : kLanes);
    const Vector flushed_below = limit_.may_flush ? least_binade : zero;
    Vector record = splat(state_.worst_share);

    Vector error_sum = zero, reference_sum = zero, error_squares = zero, reference_squares = zero;
    Vector ulp_sum = zero, bias_sum = zero, bias_count = zero;
    Vector max_error = zero, max_relative = zero, max_ulps = zero, max_margin = zero;

    for (int64_t i = 0; i < count; i += kLanes) {
      Vector y = load(got, i, count);
      Vector r = load(expected, i, count);
      Vector magnitude = hn::Abs(r);
      Vector error = hn::Abs(hn::Sub(y, r));
      const Vector binade = hn::And(r, splat(std::numeric_limits<double>::infinity()));
      const Vector ulp = hn::Mul(hn::Min(hn::Max(binade, least_binade), top_binade), epsilon);
      Vector extra = absolute;
      if constexpr (HasSlack) {
        const Vector own = load(slack, i, count);
        extra = hn::Add(extra, hn::IfThenElseZero(hn::Lt(own, splat(kUnusableSlack)), own));
      }
      const Vector allowed = hn::MulAdd(ulps_allowed, ulp, extra);

      // Two zeros of unlike sign are equal, yet differ in their bits.
      Mask sound = hn::Or(hn::Or(any_sign, same_bits(y, r)), hn::Gt(error, zero));
      Vector rounded = r;
      if constexpr (Rounds) {
        const Vector shifter = hn::Mul(ulp, splat(0x1.8p52));
        rounded = hn::CopySign(hn::Sub(hn::Add(r, shifter), shifter), r);
        sound = hn::And(sound, hn::Or(any_rounding, same_bits(y, rounded)));
      }

      if (HWY_UNLIKELY(
              !hn::AllTrue(kDoubles, hn::And(sound, hn::Le(error, hn::Mul(allowed, record)))))) {
        // A subnormal that was flushed to zero may be within its limit by chance, and would then
        // pass for the kernel's worst error. The rules for single elements count it as flushed.
        const Mask vanished = hn::And(hn::And(hn::Eq(y, zero), hn::Lt(magnitude, flushed_below)),
                                      hn::Gt(error, hn::Mul(ulp, splat(0.5))));
        const Mask passed = hn::AndNot(vanished, hn::And(sound, hn::Le(error, allowed)));
        note_exceptions(i, y, r, passed, hn::IfThenElseZero(passed, error), allowed);
        record = splat(state_.worst_share);
        y = hn::IfThenElseZero(passed, y);
        r = hn::IfThenElseZero(passed, r);
        magnitude = hn::Abs(r);
        error = hn::IfThenElseZero(passed, error);
        rounded = hn::IfThenElseZero(passed, rounded);
      }

      // An ULP is a power of two, so negating its exponent inverts it.
      const Vector per_ulp = hn::BitCast(
          kDoubles, hn::Sub(hn::Set(kIntegers, int64_t{2046} << 52), hn::BitCast(kIntegers, ulp)));
      const Vector ulps = hn::Mul(error, per_ulp);
      const Vector scale =
          hn::IfThenElse(hn::Lt(magnitude, small), one, hn::Add(magnitude, splat(kDiffEpsilon)));
      error_sum = hn::Add(error_sum, error);
      reference_sum = hn::Add(reference_sum, magnitude);
      error_squares = hn::MulAdd(error, error, error_squares);
      reference_squares = hn::MulAdd(magnitude, magnitude, reference_squares);
      ulp_sum = hn::Add(ulp_sum, ulps);
      max_error = hn::Max(max_error, error);
      max_relative = hn::Max(max_relative, hn::Div(error, scale));
      max_ulps = hn::Max(max_ulps, ulps);
      max_margin = hn::Max(max_margin, hn::Sub(magnitude, allowed));
      if constexpr (Rounds) {
        const Mask counted = hn::And(hn::Ge(magnitude, least_binade),
                                     hn::Lt(extra, hn::Mul(ulp, splat(kWidestSlackForBias))));
        const Vector outward = hn::Xor(hn::Sub(y, rounded), hn::And(r, splat(-0.0)));
        bias_sum = hn::MulAdd(hn::IfThenElseZero(counted, outward), per_ulp, bias_sum);
        bias_count = hn::Add(bias_count, hn::IfThenElseZero(counted, one));
      }
    }

    state_.sums.merge({count - left_out_, sum(error_sum), sum(reference_sum), sum(error_squares),
                       sum(reference_squares), sum(ulp_sum), sum(bias_sum), sum(bias_count),
                       greatest(max_error), greatest(max_relative), greatest(max_ulps)});
    state_.zero_would_fail |= greatest(max_margin) > 0;
    return suspect_count_;
  }

 private:
  // Past the end come pairs of zeros, which pass and add nothing.
  static HWY_INLINE Vector load(const double* values, int64_t first, int64_t count) {
    if (HWY_LIKELY(first + kLanes <= count)) return hn::LoadU(kDoubles, values + first);
    Lanes tail{};
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      tail[lane] = first + lane < count ? values[first + lane] : 0;
    }
    return hn::LoadU(kDoubles, tail.data());
  }

  static HWY_INLINE Mask same_bits(Vector a, Vector b) {
    return hn::RebindMask(kDoubles, hn::Eq(hn::BitCast(kIntegers, a), hn::BitCast(kIntegers, b)));
  }

  static HWY_INLINE unsigned bits_of(Mask mask) {
    std::array<uint8_t, 8> bits{};
    hn::StoreMaskBits(kDoubles, mask, bits.data());
    return bits[0];
  }

  // Some lane is not finite, misses its limit, or uses more of it than any before.
  HWY_INLINE void note_exceptions(int64_t first, Vector y, Vector r, Mask passed, Vector error,
                                  Vector allowed) {
    const Vector infinity = splat(std::numeric_limits<double>::infinity());
    const Vector overflow = splat(overflow_threshold(format_));
    const Mask overflowed =
        hn::And(hn::Ge(hn::Abs(r), overflow), hn::Eq(y, hn::CopySign(infinity, r)));
    const Mask matched = hn::Or(overflowed, hn::And(hn::IsNaN(y), hn::IsNaN(r)));
    state_.zero_would_fail |= !hn::AllFalse(kDoubles, matched);
    left_out_ += kLanes - static_cast<int64_t>(hn::CountTrue(kDoubles, passed));
    const unsigned settled = bits_of(hn::Or(passed, matched));

    Lanes shares;
    hn::StoreU(hn::Div(error, allowed), kDoubles, shares.data());
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      if ((settled >> lane & 1) == 0) {
        suspects_[suspect_count_++] = static_cast<int32_t>(first + lane);
      }
      if (shares[lane] > state_.worst_share) {
        state_.worst_share = shares[lane];
        state_.worst_index = first + lane;
      }
    }
  }

  const Limit& limit_;
  const NumberFormat& format_;
  ScanState& state_;
  int32_t* suspects_;
  int64_t suspect_count_ = 0;
  int64_t left_out_ = 0;
};

int64_t scan_at_width(const Limit& limit, const double* got, const double* expected,
                      const double* slack, int64_t count, ScanState& state, int32_t* suspects) {
  const bool rounds = limit.correctly_rounded || (is_low_precision(limit.dtype) && limit.ulps > 0);
  if (slack != nullptr) {
    return rounds ? Scanner<true, true>(limit, state, suspects).scan(got, expected, slack, count)
                  : Scanner<true, false>(limit, state, suspects).scan(got, expected, slack, count);
  }
  return rounds ? Scanner<false, true>(limit, state, suspects).scan(got, expected, slack, count)
                : Scanner<false, false>(limit, state, suspects).scan(got, expected, slack, count);
}

}  // namespace
}  // namespace optest::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace optest {

namespace {

// Whether both sides hold one and the same zero or infinity throughout, as they do over much of a
// function's range.
bool is_saturated(std::span<const double> got, std::span<const double> expected) {
  if (expected.empty() || (expected.front() != 0 && !std::isinf(expected.front()))) return false;
  const auto same_bits = [](const double* a, const double* b, size_t count) {
    return std::memcmp(std::as_bytes(std::span(a, count)).data(),
                       std::as_bytes(std::span(b, count)).data(), count * sizeof(double)) == 0;
  };
  return same_bits(expected.data(), expected.data() + 1, expected.size() - 1) &&
         same_bits(expected.data(), got.data(), got.size());
}

}  // namespace

void ErrorSums::merge(const ErrorSums& other) {
  count += other.count;
  error += other.error;
  reference += other.reference;
  squared_error += other.squared_error;
  squared_reference += other.squared_reference;
  ulps += other.ulps;
  bias += other.bias;
  bias_count += other.bias_count;
  max_error = std::max(max_error, other.max_error);
  max_relative = std::max(max_relative, other.max_relative);
  max_ulps = std::max(max_ulps, other.max_ulps);
}

int64_t scan_block(const Limit& limit, std::span<const double> got,
                   std::span<const double> expected, std::span<const double> slack,
                   ScanState& state, int32_t* suspects) {
  state.worst_index = -1;
  if (is_minifloat(limit.dtype)) {
    return scan_minifloat_block(limit, got, expected, slack, state, suspects);
  }
  if (is_saturated(got, expected)) {
    state.sums.count += expected.front() == 0 ? std::ssize(got) : 0;
    state.zero_would_fail |= expected.front() != 0;
    return 0;
  }
  // Where blocks have not been clean of late, as in a range that overflows, trying is a waste.
  if (state.zero_would_fail && state.skip_clean-- <= 0) {
    state.skip_clean = 0;
    if (scan_clean_block(limit, got, expected, slack, state)) {
      state.unclean_run = 0;
      return 0;
    }
    state.skip_clean = state.unclean_run++;
  }
  return OPTEST_AT_WIDTH(scan_at_width)(limit, got.data(), expected.data(),
                                        slack.empty() ? nullptr : slack.data(), std::ssize(got),
                                        state, suspects);
}

ErrorSums measure_block(DType dtype, std::span<const double> got,
                        std::span<const double> expected) {
  const Limit boundless{.dtype = dtype, .ulps = 1e250};
  ScanState state{.worst_share = 1};
  std::vector<int32_t> suspects(got.size());
  scan_block(boundless, got, expected, {}, state, suspects.data());
  state.sums.bias = state.sums.bias_count = 0;
  return state.sums;
}

}  // namespace optest
#endif
