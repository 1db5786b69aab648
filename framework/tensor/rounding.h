#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "optest/base/names.h"
#include "optest/tensor/dtype.h"

namespace optest {

// hifloat8 has no rounding to even: there, kNearestEven takes ties away from zero too.
enum class Rounding : uint8_t { kNearestEven, kNearestAway, kFloor, kCeil, kTruncate, kOdd };
inline constexpr Names<Rounding, 6> kRoundingNames{
    "rounding", {"rint", "round", "floor", "ceil", "trunc", "odd"}};

// 2^exponent, for a normal double.
constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The exponent of the format's spacing among the numbers of that exponent.
constexpr int spacing_exponent(int exponent, const NumberFormat& format) {
  if (!format.tapered) return std::max(exponent, format.min_exponent) - format.fraction_bits;
  // Three fraction bits out to exponents of +-3, two to 7, one to 15, and none from -16 to -22.
  const int distance = exponent < 0 ? -exponent : exponent;
  const int lost = (distance > 3 ? 1 : 0) + (distance > 7 ? 1 : 0) + (exponent < -15 ? 1 : 0);
  return std::max(exponent, -22) - format.fraction_bits + lost;
}

// The spacing of `format` at `value`: constant through the subnormals, and beyond the greatest
// number that of the top binade.
inline double ulp_at(double value, const NumberFormat& format) {
  const uint64_t exponent_bits = std::bit_cast<uint64_t>(value) & 0x7FFULL << 52;
  if (format.tapered) [[unlikely]] {
    const int exponent = static_cast<int>(exponent_bits >> 52) - 1023;
    return power_of_two(spacing_exponent(std::min(exponent, format.max_exponent), format));
  }
  const auto binade = std::bit_cast<double>(exponent_bits);
  return std::min(std::max(binade, power_of_two(format.min_exponent)),
                  power_of_two(format.max_exponent)) *
         power_of_two(-format.fraction_bits);
}

// The nearest multiple of that spacing, for formats narrower than double. The result may lie
// outside the format's range. Branch-free where the format is a constant.
inline double round_to_grid(double value, const NumberFormat& format) {
  const double ulp = ulp_at(value, format);
  if (format.tapered) [[unlikely]] {
    return std::round(value / ulp) * ulp;
  }
  const double shifter = ulp * 0x1.8p52;
  return std::copysign((value + shifter) - shifter, value);
}

// The least magnitude that overflows when it is rounded to nearest.
inline double overflow_threshold(const NumberFormat& format) {
  const double halfway = format.max + ulp_at(format.max, format) / 2;
  // The greatest float8_e4m3fn is even, so there the tie rounds down.
  const bool overflows = format.has_infinity || round_to_grid(halfway, format) > format.max;
  return overflows ? halfway : std::nextafter(halfway, 2 * halfway);
}

// The number of a float type that `value` rounds to, in one step. Overflow follows IEEE 754. What
// a type lacks is replaced as ml_dtypes does it: infinity by NaN or else the greatest number, NaN
// by a zero, and in float8_e8m0fnu zero and negative numbers by NaN.
double round_to(DType dtype, double value, Rounding mode = Rounding::kNearestEven);

// The same, as if the type had infinities, NaN, a sign and both zeros.
double round_as_ieee(DType dtype, double value, Rounding mode = Rounding::kNearestEven);

// Like round_to, but overflow and infinity give the greatest number of that sign.
double round_saturating(DType dtype, double value, Rounding mode = Rounding::kNearestEven);

// round_as_ieee of an integer, which never passes through double. `bits` is as `widen` gives it.
double round_integer_to(DType dtype, int64_t bits, DType source, Rounding mode);

double round_to_integral(double value, Rounding mode);

// Nonzero, and under the least normal number of the type.
inline bool is_subnormal(DType dtype, double value) {
  return value != 0 && std::abs(value) < power_of_two(format_of(dtype).min_exponent);
}

}  // namespace optest
