#pragma once

#include <cstdint>

#include "optest/base/error.h"

namespace optest {

// Both take a count >= 0 and a step > 0.
constexpr int64_t ceil_div(int64_t count, int64_t step) {
  return count / step + (count % step != 0 ? 1 : 0);
}
constexpr int64_t round_up(int64_t count, int64_t step) { return ceil_div(count, step) * step; }

// For sizes that come from a user.
inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw Error("the size {} + {} overflows 64 bits", a, b);
  return sum;
}
inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    throw Error("the size {} x {} overflows 64 bits", a, b);
  }
  return product;
}

// Two's complement arithmetic, without the undefined overflow of signed types.
constexpr int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
constexpr int64_t wrapping_sub(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
constexpr int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

}  // namespace optest
