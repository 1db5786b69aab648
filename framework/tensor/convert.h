#pragma once

#include <cstdint>
#include <span>

#include "optest/tensor/dtype.h"

// Adjacent elements of any type, to and from the wide types that the host computes in. A 4-bit
// element has a byte to itself, whose high half is written as zero and ignored when read.

namespace optest {

// Exact, but for 64-bit integers that don't fit the fraction and float64 into float.
void widen(DType dtype, const void* packed, std::span<double> values);
void widen(DType dtype, const void* packed, std::span<float> values);
// For integers and bool. uint64 keeps its bits.
void widen(DType dtype, const void* packed, std::span<int64_t> values);

// Floats round once, as round_to does. Integers truncate and saturate, NaN giving 0.
void narrow(std::span<const double> values, DType dtype, void* packed);
void narrow(std::span<const float> values, DType dtype, void* packed);
// For integers, which wrap, and bool.
void narrow(std::span<const int64_t> values, DType dtype, void* packed);

// What an integer type or bool keeps of `value`, as `widen` would return it.
int64_t wrap_to(DType dtype, int64_t value);
int64_t saturate_to(DType dtype, double value);

// For two elements of an integer type, as `widen` gives them.
constexpr bool integer_less(DType dtype, int64_t a, int64_t b) {
  return dtype == DType::kUInt64 ? static_cast<uint64_t>(a) < static_cast<uint64_t>(b) : a < b;
}

}  // namespace optest
