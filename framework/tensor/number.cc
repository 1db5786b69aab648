#include "optest/tensor/number.h"

#include <bit>
#include <cmath>
#include <span>

#include "optest/base/text.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/rounding.h"

namespace optest {

static_assert(std::endian::native == std::endian::little, "elements are kept in a word's low end");

Number Number::parse(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (word == "true" || word == "false") return parse_bool(word);
  if (word.starts_with("0x")) return parse_uint(word);
  const double real = parse_double(word);
  const bool digits_only = word.find_first_not_of("+-0123456789") == std::string::npos;
  const bool negative_zero = real == 0 && std::signbit(real);
  if (!digits_only || negative_zero || real < -0x1p63 || real > 0x1p64) return real;
  return real < 0 ? Number(parse_int(word)) : Number(parse_uint(word));
}

int64_t Number::bits() const {
  return integer_ ? bits_ : saturate_to(real_ < 0 ? DType::kInt64 : DType::kUInt64, real_);
}

bool Number::fits(DType dtype) const {
  if (is_minifloat(dtype)) {
    const NumberFormat& format = format_of(dtype);
    if (std::isnan(real_)) return format.has_nan();
    return (format.has_sign || real_ > 0) &&
           (format.has_infinity || std::isfinite(round_as_ieee(dtype, real_)));
  }
  if (is_float(dtype)) return true;
  if (!integer_ && (real_ != std::trunc(real_) || real_ < -0x1p63 || real_ >= 0x1p64)) return false;
  return real_ < 0 ? bits() >= integer_min(dtype)
                   : static_cast<uint64_t>(bits()) <= integer_max(dtype);
}

double Number::rounded_to(DType dtype) const {
  if (!integer_) return round_to(dtype, real_);
  const DType source = real_ < 0 ? DType::kInt64 : DType::kUInt64;
  return round_to(dtype, round_integer_to(dtype, bits_, source, Rounding::kNearestEven));
}

uint64_t Number::encode(DType dtype) const {
  alignas(uint64_t) std::array<std::byte, sizeof(uint64_t)> element{};
  if (is_float(dtype)) {
    const double value = rounded_to(dtype);
    narrow(std::span(&value, 1), dtype, element.data());
  } else {
    const int64_t value = bits();
    narrow(std::span(&value, 1), dtype, element.data());
  }
  return std::bit_cast<uint64_t>(element);
}

std::string Number::text() const {
  if (!integer_) return fmt::format("{}", real_);
  return real_ < 0 ? std::to_string(bits_) : std::to_string(static_cast<uint64_t>(bits_));
}

}  // namespace optest
