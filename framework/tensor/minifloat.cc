#include "optest/tensor/minifloat.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "optest/tensor/rounding.h"

namespace optest {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// HiFloat8, without its sign. A prefix gives the width of the exponent, which is a sign and a
// magnitude with a hidden leading one. The fraction has the bits that are left.
double tapered_magnitude(int code) {
  if (code == 0x6F) return kInfinity;
  if (code < 0x08) return code == 0 ? 0 : std::ldexp(1, code - 23);
  if (code < 0x10) return 1 + (code & 7) / 8.0;
  const int width =
      code >= 0x60 ? 4 : static_cast<int>(std::bit_width(static_cast<unsigned>(code))) - 4;
  const int fraction_bits = std::min(3, 5 - width);
  const int field = code >> fraction_bits & ((1 << width) - 1);
  const int top_bit = 1 << (width - 1);
  const int exponent = (field & top_bit) != 0 ? -field : field | top_bit;
  const int one = 1 << fraction_bits;
  return std::ldexp(one + code % one, exponent - fraction_bits);
}

// The usual biased exponent and fraction, without the sign.
double plain_magnitude(const NumberFormat& format, int code) {
  if (!format.has_sign) return code == 0xFF ? kNan : std::ldexp(1, format.min_exponent + code);
  const int one = 1 << format.fraction_bits;
  const int field = code / one;
  const double magnitude =
      std::ldexp(code % one + (field > 0 ? one : 0),
                 format.min_exponent + std::max(field - 1, 0) - format.fraction_bits);
  if (magnitude <= format.max) return magnitude;
  return format.has_infinity && code % one == 0 ? kInfinity : kNan;
}

double value_of(const NumberFormat& format, int byte) {
  const int code = byte & ((1 << format.bits) - 1);
  const int sign = format.has_sign ? 1 << (format.bits - 1) : 0;
  if (format.nan == NanCodes::kNegativeZero && code == sign) return kNan;
  const double magnitude =
      format.tapered ? tapered_magnitude(code & ~sign) : plain_magnitude(format, code & ~sign);
  return (code & sign) != 0 ? -magnitude : magnitude;
}

size_t leading_bits(double number) {
  return std::bit_cast<uint32_t>(static_cast<float>(number)) >> 20;
}

}  // namespace

double substitute_missing(const NumberFormat& format, double value, double rounded) {
  if (!format.has_sign) {
    return value > 0 && std::isfinite(rounded) ? std::max(rounded, ulp_at(0, format)) : kNan;
  }
  if (std::isnan(rounded)) {
    return format.has_nan() ? std::copysign(kNan, value) : std::copysign(0.0, -value);
  }
  if (std::isinf(rounded) && !format.has_infinity) {
    return std::copysign(format.has_nan() ? kNan : format.max, value);
  }
  return rounded == 0 && !format.has_negative_zero() ? 0 : rounded;
}

Minifloat::Minifloat(const NumberFormat& format) : format_(format) {
  for (int byte = 0; byte < 256; ++byte) values_[byte] = static_cast<float>(value_of(format, byte));
  for (int code = 0; code < 1 << format.bits; ++code) {
    const double value = values_[code];
    if (std::isfinite(value) && (value != 0 || !std::signbit(value))) numbers_.push_back(value);
    if (!std::isnan(value)) {
      codes_[leading_bits(value)] = code;
    } else if (format.nan != NanCodes::kIeee || code % 4 == 2) {  // e5m2's plain quiet NaN
      codes_[leading_bits(value)] = code;
      if (!format.has_negative_zero()) codes_[leading_bits(-value)] = code;
    }
  }
  std::ranges::sort(numbers_);
}

const Minifloat& Minifloat::of(DType dtype) {
  static const auto all = [] {
    std::vector<std::optional<Minifloat>> codecs(kDTypeCount);
    for (const DType some : narrow_types()) {
      if (is_float(some)) codecs[static_cast<size_t>(some)].emplace(Minifloat(format_of(some)));
    }
    return codecs;
  }();
  const std::optional<Minifloat>& codec = all[static_cast<size_t>(dtype)];
  if (!codec) throw std::logic_error("a type was taken for a minifloat");
  return *codec;
}

uint8_t Minifloat::encode(double value) const {
  double rounded = round_to_grid(value, format_);
  if (std::abs(rounded) > format_.max) rounded = std::copysign(kInfinity, value);
  return codes_[leading_bits(substitute_missing(format_, value, rounded))];
}

}  // namespace optest
