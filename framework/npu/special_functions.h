#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

// Internal: the vector unit's approximated instructions. The real algorithms are unpublished;
// these honour the documented bounds. All are branch-free, and flush subnormals both ways.

namespace optest::npu {

inline float flushed(float x) {
  return std::abs(x) < std::numeric_limits<float>::min() ? std::copysign(0.0F, x) : x;
}

// Keeps 9 significant bits.
inline float coarse(float x) { return std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~0x7FFFU); }

// Within 1 ULP: x = n ln 2 + r, and a Taylor polynomial in r.
inline float exp_instruction(float x) {
  constexpr float kShifter = 0x1.8p23F;
  const float bounded = std::min(std::max(x, -100.0F), 100.0F);
  const float shifted = bounded * std::numbers::log2e_v<float> + kShifter;
  const double r = bounded - static_cast<double>(shifted - kShifter) * std::numbers::ln2;
  const double r2 = r * r;
  const double high = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const double series = (1 + r) + r2 * ((0.5 + r * (1.0 / 6)) + r2 * high);
  const uint64_t biased = (std::bit_cast<uint32_t>(shifted) + 1023) & 0x7FF;
  return flushed(static_cast<float>(series * std::bit_cast<double>(biased << 52)));
}

// Within 1 ULP: x = 2^e m with m near 1, and the series of 2 atanh((m - 1) / (m + 1)).
inline float ln_instruction(float x) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr uint32_t kRootHalf = 0x3F3504F3;
  const uint32_t offset = std::bit_cast<uint32_t>(x) - kRootHalf;
  const int32_t e = static_cast<int32_t>(offset) >> 23;
  const double m = std::bit_cast<float>((offset & 0x7FFFFF) + kRootHalf);
  const double s = (m - 1) / (m + 1);
  const double z = s * s;
  const double series = 2 + z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9))));
  auto y = static_cast<float>(e * std::numbers::ln2 + s * series);
  y = x < kInfinity ? y : x;
  y = x < 0 ? std::numeric_limits<float>::quiet_NaN() : y;
  return flushed(x) == 0 ? -kInfinity : y;
}

}  // namespace optest::npu
