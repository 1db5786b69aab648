#include "optest/tensor/rounding.h"

#include <limits>

#include "optest/tensor/minifloat.h"

namespace optest {
namespace {

template <class Real>
Real integral(Real value, Rounding mode) {
  switch (mode) {
    case Rounding::kNearestEven:
      return std::nearbyint(value);
    case Rounding::kNearestAway:
      return std::round(value);
    case Rounding::kFloor:
      return std::floor(value);
    case Rounding::kCeil:
      return std::ceil(value);
    case Rounding::kTruncate:
      return std::trunc(value);
    case Rounding::kOdd:
      break;
  }
  const Real below = std::floor(value);
  return below == value || std::fmod(below, Real{2}) != 0 ? below : below + 1;
}

bool overflows_to_infinity(Rounding mode, bool negative) {
  return mode == Rounding::kNearestEven || mode == Rounding::kNearestAway ||
         mode == (negative ? Rounding::kFloor : Rounding::kCeil);
}

template <class Real>
double round_real(DType dtype, Real value, Rounding mode) {
  if (value == 0 || !std::isfinite(value)) return static_cast<double>(value);
  const NumberFormat& format = format_of(dtype);
  if (format.tapered && mode == Rounding::kNearestEven) mode = Rounding::kNearestAway;
  const int scale = spacing_exponent(std::ilogb(value), format);
  const Real rounded = std::ldexp(integral(std::ldexp(value, -scale), mode), scale);
  if (std::abs(rounded) <= format.max) return static_cast<double>(rounded);
  const double limit =
      overflows_to_infinity(mode, value < 0) ? std::numeric_limits<double>::infinity() : format.max;
  return value < 0 ? -limit : limit;
}

}  // namespace

double round_as_ieee(DType dtype, double value, Rounding mode) {
  return round_real(dtype, value, mode);
}

double round_to(DType dtype, double value, Rounding mode) {
  const double rounded = round_real(dtype, value, mode);
  return is_minifloat(dtype) ? substitute_missing(format_of(dtype), value, rounded) : rounded;
}

double round_saturating(DType dtype, double value, Rounding mode) {
  const double max = format_of(dtype).max;
  return round_to(dtype, std::clamp(value, -max, max), mode);
}

double round_integer_to(DType dtype, int64_t bits, DType source, Rounding mode) {
  static_assert(std::numeric_limits<long double>::digits >= 64, "must hold any 64-bit integer");
  const long double exact = source == DType::kUInt64
                                ? static_cast<long double>(static_cast<uint64_t>(bits))
                                : static_cast<long double>(bits);
  return round_real(dtype, exact, mode);
}

double round_to_integral(double value, Rounding mode) { return integral(value, mode); }

}  // namespace optest
