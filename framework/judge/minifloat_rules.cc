#include "optest/judge/minifloat_rules.h"

#include <algorithm>
#include <cmath>

#include "optest/judge/metric_constants.h"
#include "optest/tensor/minifloat.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

// Without an infinity, ml_dtypes gives NaN, and PyTorch and ONNX may give the greatest number.
bool stands_for_overflow(const NumberFormat& format, double got, double expected) {
  if (format.has_infinity) return got == std::copysign(HUGE_VAL, expected);
  return std::isnan(got) || got == std::copysign(format.max, expected);
}

bool is_right(const Limit& limit, double got, double expected, double allowed, bool any_sign) {
  const NumberFormat& format = format_of(limit.dtype);
  if (std::isnan(expected)) return std::isnan(got);
  const double reach = std::abs(expected) + (limit.correctly_rounded ? 0 : allowed);
  if (reach > format.max && reach >= overflow_threshold(format) &&
      stands_for_overflow(format, got, expected)) {
    return true;
  }
  if (!std::isfinite(got) || std::isinf(expected)) return false;
  double target = expected;
  if (limit.correctly_rounded) {
    const Minifloat& codec = Minifloat::of(limit.dtype);
    target = codec.decode(codec.encode(expected));
  } else if (!format.has_sign) {
    target = std::max(expected, ulp_at(0, format));
  }
  if (got == 0 && target == 0) {
    return any_sign || !format.has_negative_zero() || std::signbit(got) == std::signbit(target);
  }
  return limit.correctly_rounded ? got == target : std::abs(got - target) <= allowed;
}

ErrorSums sums_of(const Limit& limit, double got, double expected, double allowed) {
  const NumberFormat& format = format_of(limit.dtype);
  const double magnitude = std::abs(expected);
  const double error = std::abs(got - expected);
  const double ulp = ulp_at(expected, format);
  const bool shows_bias = limit.ulps > 0 && magnitude >= power_of_two(format.min_exponent) &&
                          allowed - limit.ulps * ulp < kWidestSlackForBias * ulp;
  const double outward = (got - round_to_grid(expected, format)) / std::copysign(ulp, expected);
  const double scale = magnitude < diff3_floor(limit.dtype) ? 1 : magnitude + kDiffEpsilon;
  return {.count = 1,
          .error = error,
          .reference = magnitude,
          .squared_error = error * error,
          .squared_reference = magnitude * magnitude,
          .ulps = error / ulp,
          .bias = shows_bias ? outward : 0,
          .bias_count = shows_bias ? 1.0 : 0.0,
          .max_error = error,
          .max_relative = error / scale,
          .max_ulps = error / ulp};
}

}  // namespace

Fit minifloat_fit(const Limit& limit, double got, double expected, double allowed, bool any_sign) {
  const NumberFormat& format = format_of(limit.dtype);
  // Libraries disagree on what to store for these, and ONNX leaves some of it open.
  if ((std::isnan(expected) && !format.has_nan()) || (expected <= 0 && !format.has_sign)) {
    return Fit::kUnjudged;
  }
  return is_right(limit, got, expected, allowed, any_sign) ? Fit::kWithinLimit : Fit::kWrong;
}

int64_t scan_minifloat_block(const Limit& limit, std::span<const double> got,
                             std::span<const double> expected, std::span<const double> slack,
                             ScanState& state, int32_t* suspects) {
  int64_t count = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double allowed = allowance(limit, expected[i], slack.empty() ? 0 : slack[i]);
    if (minifloat_fit(limit, got[i], expected[i], allowed, !limit.signed_zero) !=
        Fit::kWithinLimit) {
      suspects[count++] = static_cast<int32_t>(i);
      continue;
    }
    state.zero_would_fail |= !(std::abs(expected[i]) <= allowed);
    const double error = std::abs(got[i] - expected[i]);
    // A right NaN, infinity or saturated result has no error to measure.
    if (!(error <= allowed)) continue;
    state.sums.merge(sums_of(limit, got[i], expected[i], allowed));
    if (error > state.worst_share * allowed) {
      state.worst_share = error / allowed;
      state.worst_index = static_cast<int64_t>(i);
    }
  }
  return count;
}

}  // namespace optest
