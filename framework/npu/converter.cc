#include "optest/npu/converter.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "optest/base/simd.h"
#include "optest/tensor/convert.h"

namespace optest::npu {
namespace {

// A finite number, exactly: magnitude * 2^exponent.
struct Exact {
  bool negative;
  uint64_t magnitude;
  int exponent;
};

Exact exact_float(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const int biased = static_cast<int>(bits >> 52 & 0x7FF);
  const uint64_t leading = biased == 0 ? 0 : uint64_t{1} << 52;
  return {bits >> 63 != 0, leading | (bits & ~uint64_t{0} >> 12), std::max(biased, 1) - 1075};
}

Exact exact_integer(int64_t bits, DType dtype) {
  const bool negative = is_signed(dtype) && bits < 0;
  return {negative, negative ? 0 - static_cast<uint64_t>(bits) : static_cast<uint64_t>(bits), 0};
}

// The magnitude without its lowest `count` bits, rounded.
uint64_t drop_bits(const Exact& number, int count, Rounding rounding) {
  const uint64_t kept = count < 64 ? number.magnitude >> count : 0;
  const bool half = count <= 64 && (number.magnitude >> (count - 1) & 1) != 0;
  const bool sticky = number.magnitude != 0 && std::countr_zero(number.magnitude) < count - 1;
  const bool odd = (kept & 1) != 0;
  bool up = false;
  switch (rounding) {
    case Rounding::kNearestEven:
      up = half && (sticky || odd);
      break;
    case Rounding::kNearestAway:
      up = half;
      break;
    case Rounding::kFloor:
    case Rounding::kCeil:
      up = (half || sticky) && number.negative == (rounding == Rounding::kFloor);
      break;
    case Rounding::kOdd:
      up = (half || sticky) && !odd;
      break;
    case Rounding::kTruncate:
      break;
  }
  return kept + (up ? 1 : 0);
}

// To a multiple of 2^exponent.
double quantise(const Exact& number, int exponent, Rounding rounding) {
  const double magnitude =
      exponent > number.exponent
          ? std::ldexp(static_cast<double>(drop_bits(number, exponent - number.exponent, rounding)),
                       exponent)
          : std::ldexp(static_cast<double>(number.magnitude), number.exponent);
  return number.negative ? -magnitude : magnitude;
}

double to_float(const Exact& number, const NumberFormat& format, Rounding rounding) {
  const int top = number.exponent + static_cast<int>(std::bit_width(number.magnitude)) - 1;
  if (format.tapered && rounding == Rounding::kNearestEven) rounding = Rounding::kNearestAway;
  const double value = quantise(number, spacing_exponent(top, format), rounding);
  // float8_e8m0fnu has no zero to underflow to.
  if (!format.has_sign && value == 0 && number.magnitude != 0) return ulp_at(0, format);
  if (std::abs(value) <= format.max) return value;
  const bool inward = rounding == Rounding::kTruncate || rounding == Rounding::kOdd ||
                      rounding == (number.negative ? Rounding::kCeil : Rounding::kFloor);
  return std::copysign(inward ? format.max : std::numeric_limits<double>::infinity(), value);
}

template <class To, class From, class Convert>
void map(void* to, const void* from, int64_t count, Convert convert) {
  vectorised([=] {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      static_cast<To*>(to)[i] = convert(static_cast<const From*>(from)[i]);
    }
  });
}

// The conversions that kernels use all the time. False for any other.
bool convert_quickly(DType to_type, void* to, DType from_type, const void* from, int64_t count,
                     Rounding rounding) {
  using enum DType;
  const bool nearest = rounding == Rounding::kNearestEven;
  if (to_type == kFloat32 && size_of(from_type) <= 2) {
    widen(from_type, from, std::span(static_cast<float*>(to), count));
  } else if (from_type == kFloat32 && is_float(to_type) && !is_minifloat(to_type) && nearest) {
    narrow(std::span(static_cast<const float*>(from), count), to_type, to);
  } else if (from_type == kInt32 && to_type == kFloat32 && nearest) {
    map<float, int32_t>(to, from, count, [](int32_t x) { return static_cast<float>(x); });
  } else if (from_type == kFloat32 && to_type == kInt32 && nearest) {
    map<int32_t, float>(to, from, count, [](float x) {
      const float bounded = std::min(std::max(std::isnan(x) ? 0 : x, -0x1p31F), 0x1.FFFFFEp30F);
      return x >= 0x1p31F ? INT32_MAX : static_cast<int32_t>(std::nearbyint(bounded));
    });
  } else {
    return false;
  }
  return true;
}

constexpr int64_t kPiece = 256;

void convert_piece(DType to_type, void* to, DType from_type, const void* from, int64_t count,
                   Rounding rounding, bool saturate) {
  std::array<int64_t, kPiece> integer_storage;
  std::array<double, kPiece> real_storage;
  const std::span integers(integer_storage.data(), count);
  const std::span reals(real_storage.data(), count);
  const NumberFormat& format = format_of(to_type);
  if (is_float(from_type)) {
    widen(from_type, from, reals);
    for (double& x : reals) {
      if (!std::isfinite(x) || to_type == DType::kBool) continue;
      x = is_float(to_type) ? to_float(exact_float(x), format, rounding)
                            : quantise(exact_float(x), 0, rounding);
    }
  } else {
    widen(from_type, from, integers);
    if (!is_float(to_type)) {
      narrow(integers, to_type, to);
      return;
    }
    for (int64_t i = 0; i < count; ++i) {
      reals[i] = to_float(exact_integer(integers[i], from_type), format, rounding);
    }
  }
  if (saturate && is_float(to_type)) {
    for (double& x : reals) x = std::isinf(x) ? std::copysign(format.max, x) : x;
  }
  narrow(reals, to_type, to);  // Every value is already one of the type, or out of its range.
}

}  // namespace

void convert_lanes(DType to_type, void* to, DType from_type, const void* from, int64_t count,
                   Rounding rounding, bool saturate) {
  if (!saturate && convert_quickly(to_type, to, from_type, from, count, rounding)) return;
  for (int64_t done = 0; done < count; done += kPiece) {
    convert_piece(to_type, static_cast<std::byte*>(to) + done * size_of(to_type), from_type,
                  static_cast<const std::byte*>(from) + done * size_of(from_type),
                  std::min(kPiece, count - done), rounding, saturate);
  }
}

}  // namespace optest::npu
