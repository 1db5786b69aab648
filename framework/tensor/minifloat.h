#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "optest/tensor/dtype.h"

// Internal: the floats of at most 8 bits. They have so few codes that tables convert them.

namespace optest {

class Minifloat {
 public:
  // For a type that is_minifloat.
  static const Minifloat& of(DType dtype);

  float decode(uint8_t code) const { return values_[code]; }
  // Rounds as round_to does.
  uint8_t encode(double value) const;
  // Every finite number once, in ascending order.
  const std::vector<double>& numbers() const { return numbers_; }

 private:
  explicit Minifloat(const NumberFormat& format);

  const NumberFormat& format_;
  std::array<float, 256> values_{};
  // By the leading 12 bits of the number as a float32: sign, exponent and three fraction bits.
  std::array<uint8_t, 4096> codes_{};
  std::vector<double> numbers_;
};

// `rounded`, which IEEE 754 would make of `value`, or what stands in for it if the format lacks it.
double substitute_missing(const NumberFormat& format, double value, double rounded);

}  // namespace optest
