// Whole quotients, and what they leave.

#include <cmath>
#include <numeric>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/elementwise/built_in.h"
#include "optest/ops/elementwise/integer_division.h"

namespace optest::elementwise {
namespace {

using V = const Value&;

DTypes whole_types() {
  using enum DType;
  return {kInt32, kInt8, kUInt8, kInt16, kInt64};
}

bool add_division(Description description) {
  description.inputs = two_inputs();
  description.own_data = [](DataSets& sets, DType dtype, const AttributeTexts&) {
    integer_quotients(sets, dtype, false);
  };
  description.adjust = [](Operator& op) { require_integer_quotients(op, false); };
  return add_built_in(description);
}

const bool kFloorDiv = add_division({
    .name = "floor_div",
    .dtypes = whole_types(),
    .rule = Rule::exact(),
    .integer_reference = floor_divide,
    .kernel = floor_divide_lanes,
});

const bool kCeilDiv = add_division({
    .name = "ceil_div",
    .dtypes = whole_types(),
    .rule = Rule::exact(),
    .integer_reference = [](int64_t a,
                            int64_t b) { return floor_divide(a, b) + (a % b != 0 ? 1 : 0); },
    .kernel =
        [](V a, V b) {
          const Value quotient = floor_divide_lanes(a, b);
          return select(equal(quotient * b, a), quotient, quotient + 1);
        },
});

// A positive finite float, as mantissa * 2^exponent with the mantissa in [1, 2).
struct Scientific {
  Value mantissa;
  Value exponent;
};

Scientific scientific(V x) {
  const Value subnormal = x < vector_math::kLeastNormal;
  const Value bits = as_int(select(subnormal, x * 0x1p24, x));
  return {as_float((bits & 0x7FFFFF) | 0x3F800000), (bits >> 23) - (subnormal & 24) - 127};
}

// Long division of the mantissas, 20 bits at a time. Each step is exact: it leaves a multiple of
// 2^-23 that is under 2.
Value float_fmod(V a, V b, DType dtype) {
  constexpr int kBitsPerStep = 20;
  const NumberFormat& format = format_of(dtype);
  const int most_bits = format.max_exponent - format.min_exponent + format.fraction_bits;
  auto [rest, bits_left] = scientific(abs(a));
  const auto [divisor, exponent] = scientific(abs(b));
  bits_left = max(bits_left - exponent, 0);
  const Value inverse = 1 / divisor;
  for (int done = 0; done < most_bits; done += kBitsPerStep) {
    const Value bits = min(bits_left, kBitsPerStep);
    bits_left = bits_left - bits;
    rest = rest * as_float((bits + 127) << 23);
    rest = fma(-rint(rest * inverse), divisor, rest);
  }
  rest = scale_by_power_of_two(select(rest < 0, rest + divisor, abs(rest)), exponent);
  const Value defined = (abs(a) < vector_math::kInfinity) & (abs(b) > 0);
  return select(defined, select(abs(a) < abs(b), a, flip_sign(rest, a)), vector_math::kNan);
}

Value truncated_remainder(const Operands& in) {
  if (is_float(in[0].dtype())) return float_fmod(in[0], in[1], in.signature.data_type());
  return in[0] - in[0] / in[1] * in[1];
}

template <class T>
T toward_divisor(T rest, T b) {
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

const bool kFmod = add_division({
    .name = "fmod",
    .dtypes = arithmetic_types(),
    .rule = Rule::exact().with_signed_zero(),
    .reference = [](double a, double b) { return std::fmod(a, b); },
    .integer_reference = [](int64_t a, int64_t b) { return a % b; },
    .kernel = truncated_remainder,
});

const bool kRemainder = add_division({
    .name = "remainder",
    .dtypes = arithmetic_types(),
    // NumPy gives a zero the divisor's sign, and PyTorch the dividend's.
    .rule = {.kind = Rule::Kind::kCorrectlyRounded, .ulps = 0.5, .narrow_ulps = 0.5},
    .reference = [](double a, double b) { return toward_divisor(std::fmod(a, b), b); },
    .integer_reference = [](int64_t a, int64_t b) { return toward_divisor(a % b, b); },
    .kernel =
        [](const Operands& in) {
          const Value rest = truncated_remainder(in);
          return select(~equal(rest, 0) & ((rest < 0) ^ (in[1] < 0)), rest + in[1], rest);
        },
});

uint64_t magnitude(int64_t x) {
  return x < 0 ? 0 - static_cast<uint64_t>(x) : static_cast<uint64_t>(x);
}

const bool kGcd = add_built_in({
    .name = "gcd",
    .inputs = two_inputs(),
    .dtypes = whole_types(),
    .rule = Rule::exact(),
    .integer_reference =
        [](int64_t a, int64_t b) {
          return static_cast<int64_t>(std::gcd(magnitude(a), magnitude(b)));
        },
    .kernel =
        [](const Operands& in) {
          // Euclid's algorithm is slowest on Fibonacci numbers, at 1.44 steps for each bit.
          Value a = in[0];
          Value b = in[1];
          for (int step = 0; step < bits_of(in.signature.data_type()) * 3 / 2 + 1; ++step) {
            const Value done = equal(b, 0);
            const Value rest = select(done, 0, a - a / b * b);
            a = select(done, a, b);
            b = rest;
          }
          return abs(a);
        },
    .own_data =
        [](DataSets& sets, DType dtype, const AttributeTexts&) {
          int64_t lesser = 1;
          int64_t greater = 2;
          while (greater <= static_cast<int64_t>(integer_max(dtype)) - lesser) {
            greater += std::exchange(lesser, greater);
          }
          sets.push_back({"fibonacci", {Pattern::mix({lesser, greater})}});
          const std::vector<Number> smooth = {0, 12, -18, 64, 105, 126, 30030, 1 << 20, 735134400};
          sets.push_back({"common_factors", {Pattern::mix(fitting(dtype, smooth))}});
        },
});

}  // namespace
}  // namespace optest::elementwise
