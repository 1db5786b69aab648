#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "optest/base/names.h"
#include "optest/tensor/dtype.h"

namespace optest {

enum class Rounding : uint8_t { kNearestEven, kNearestAway, kFloor, kCeil, kTruncate, kOdd };
inline constexpr Names<Rounding, 6> kRoundingNames{
    "rounding", {"rint", "round", "floor", "ceil", "trunc", "odd"}};

// 2^exponent, for a normal double.
constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The spacing of `format` at `value`: constant through the subnormals, and beyond the greatest
// number that of the top binade.
inline double ulp_at(double value, const NumberFormat& format) {
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(value) & 0x7FFULL << 52);
  return std::min(std::max(binade, power_of_two(format.min_exponent)),
                  power_of_two(format.max_exponent)) *
         power_of_two(-format.fraction_bits);
}

// The least magnitude that rounds to infinity.
inline double overflow_threshold(const NumberFormat& format) {
  return format.max + ulp_at(format.max, format) / 2;
}

// The nearest multiple of that spacing, ties to even, for formats narrower than double. The
// result may exceed the format's range. Branch-free.
inline double round_to_grid(double value, const NumberFormat& format) {
  const double shifter = ulp_at(value, format) * 0x1.8p52;
  return std::copysign((value + shifter) - shifter, value);
}

// The number of a float type that `value` rounds to, in one step. Overflow follows IEEE 754.
double round_to(DType dtype, double value, Rounding mode = Rounding::kNearestEven);

// The same from an integer, which never passes through double. `bits` is as `widen` gives it.
double round_integer_to(DType dtype, int64_t bits, DType source, Rounding mode);

double round_to_integral(double value, Rounding mode);

// Nonzero, and under the least normal number of the type.
inline bool is_subnormal(DType dtype, double value) {
  return value != 0 && std::abs(value) < power_of_two(format_of(dtype).min_exponent);
}

}  // namespace optest
