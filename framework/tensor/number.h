#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "optest/tensor/dtype.h"

namespace optest {

// A literal of any type: a real, or an integer that is kept exact over int64 and uint64 alike.
class Number {
 public:
  // Implicit, so that a literal can stand wherever a Number can.
  constexpr Number(double value = 0) : real_(value) {}
  template <std::integral Integer>
  constexpr Number(Integer value)
      : real_(static_cast<double>(value)), bits_(static_cast<int64_t>(value)), integer_(true) {}

  // Also reads nan, inf, true, false and hexadecimal integers.
  static Number parse(std::string_view text);

  // From the bits that `widen` gives for an element of an integer type.
  static Number of_integer(DType dtype, int64_t bits) {
    return dtype == DType::kUInt64 ? Number(static_cast<uint64_t>(bits)) : Number(bits);
  }

  bool is_integer() const { return integer_; }
  double real() const { return real_; }
  // As `widen` gives an element of an integer type. Reals truncate.
  int64_t bits() const;

  // Whether an integer type or bool holds it exactly. For a float, whether it rounds to one.
  bool fits(DType dtype) const;
  // Rounded once to a float type.
  double rounded_to(DType dtype) const;
  // The bytes of the element, in the low end.
  uint64_t encode(DType dtype) const;

  std::string text() const;

 private:
  double real_;
  int64_t bits_ = 0;
  bool integer_ = false;
};

}  // namespace optest
