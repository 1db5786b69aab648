#include <cmath>
#include <numbers>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/elementwise/elementwise.h"

namespace optest::elementwise {
namespace {

using vector_math::kInfinity;

// A number as the unevaluated sum of two floats.
struct TwoFloat {
  Value high;
  Value low;
};

// ln a to about 2^-30, for positive, finite a. The exponent b ln a can reach 88, and exp turns
// its absolute error into a relative one, so a single float's ln would cost some 100 ULP.
TwoFloat precise_ln(const Value& a) {
  constexpr int32_t kRootHalf = 0x3F3504F3;
  const Value subnormal = a < vector_math::kLeastNormal;
  const Value shifted = as_int(select(subnormal, a * 0x1p24, a)) + (0x3F800000 - kRootHalf);
  const Value e = convert((shifted >> 23) - 127 - (subnormal & 24), DType::kFloat32);
  const Value f = as_float((shifted & 0x7FFFFF) + kRootHalf) - 1;

  // ln(1 + f) = 2 atanh(s), where s = f / (2 + f).
  const Value s = f / (f + 2);
  const Value s_low = fma(-s, f, fma(s, -2, f)) / (f + 2);
  const Value square = s * s;
  Value low = vector_math::polynomial(square, {2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3});
  low = fma(s * square, low, s_low * fma(square, 2, 2));

  constexpr double kLn2High = 0x1.62E4p-1;  // short enough that e times it is exact
  const Value octaves = e * kLn2High;
  const Value sum = fma(s, 2, octaves);
  low = low + fma(e, std::numbers::ln2 - kLn2High, fma(s, 2, octaves - sum));
  const Value high = sum + low;
  return {high, low - (high - sum)};
}

Value float_power(const Value& a, const Value& b) {
  const Value base = abs(a);
  const auto [high, low] = precise_ln(base);
  const Value ordinary = (base > 0) & (base < kInfinity);
  const Value exponent = b * select(ordinary, high, ln(base));
  const Value correction = fma(b, low, fma(b, high, -exponent));
  Value y = exp(exponent) * (1 + select(abs(exponent) < 128, correction, 0));

  // The special cases of C99.
  const Value whole = equal(b, floor(b));
  y = select(equal(base, 1) & ~is_nan(b), 1, y);
  y = select(whole & ~equal(b * 0.5, floor(b * 0.5)) & (abs(b) >= 1), flip_sign(y, a), y);
  y = select((a < 0) & ordinary & ~whole, vector_math::kNan, y);
  return select(equal(b, 0) | equal(a, 1), 1, y);
}

// By squaring, over every bit that the exponent's type has.
Value integer_power(const Value& a, const Value& b, DType dtype) {
  Value result = constant_like(a, 1);
  Value square = a;
  for (uint64_t bit = 1; bit <= integer_max(dtype); bit *= 2) {
    result = select(equal(b & bit, 0), result, result * square);
    square = square * square;
  }
  return result;
}

int64_t wrapping_power(int64_t a, int64_t b) {
  if (b == 0) return 1;
  const int64_t root = wrapping_power(a, b / 2);
  return wrapping_mul(wrapping_mul(root, root), b % 2 == 1 ? a : 1);
}

void require_natural_exponents(const Call& call) {
  if (is_float(call.signature.data_type())) return;
  for_each_block(call, [](const IntegerBlock& block) {
    for (const int64_t b : block.b) {
      if (b < 0) throw Refusal(Cause::kValue, "an integer power can't have the exponent {}", b);
    }
  });
}

void powers(DataSets& sets, DType dtype, const AttributeTexts& /*attributes*/) {
  using enum DataSet::Extent;
  if (is_float(dtype)) {
    // C99 leaves pow(1, NaN) and pow(NaN, 0) open where the NaN is a signalling one.
    for (DataSet& set : sets) {
      for (Pattern& pattern : set.data) {
        if (set.label == "every_pattern" && pattern.kind == Pattern::Kind::kBits) {
          pattern = Pattern::spread(1.01, 16);
        }
      }
    }
    const Pattern whole = Pattern::mix({-7, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 10});
    sets.push_back({"whole_exponents", {Pattern::spread(0.05, 20), whole}});
    sets.push_back({"odd_and_even",
                    {Pattern::mix({-1, -2, -0.5, -0.0}),
                     Pattern::near({255, 2047, 0x1p24 - 1, 0x1p31, -255})}});
    // The result's error is the logarithm's times the exponent.
    sets.push_back(
        {"large_results", {Pattern::log_uniform(0.1, 10), Pattern::uniform(-38, 38)}, kLong});
    sets.push_back({"near_one", {Pattern::near({1}), Pattern::spread(1, 6e4)}, kLong});
    return;
  }
  const Pattern small = Pattern::uniform(is_signed(dtype) ? -12 : 0, 13);
  const Pattern any_exponent = Pattern::uniform(0, integer_max(dtype));
  sets = {{"small", {small, Pattern::uniform(0, 9)}},
          {"wrapping", {Pattern::bits(), Pattern::uniform(0, 70)}, kLong},
          {"edges", {Pattern::special(), Pattern::uniform(0, 4)}},
          {"large_exponents", {small, any_exponent}}};
  for (const int exponent : {0, 1, 2, 3}) {
    sets.push_back({"scalar", {Pattern::special(), Pattern::constant(exponent)}, kScalarSecond});
  }
}

const bool kPow = add({
    .name = "pow",
    .inputs = two_inputs(),
    .dtypes = float_types() + DTypes{DType::kInt8, DType::kUInt8, DType::kInt32},
    .rule = Rule::approximated(16).with_signed_zero(),
    .reference = [](double a, double b) { return std::pow(a, b); },
    .integer_reference = wrapping_power,
    .baseline = [](float a, float b) { return std::pow(a, b); },
    .kernel =
        [](const Operands& in) {
          const DType dtype = in.signature.data_type();
          return is_float(dtype) ? float_power(in[0], in[1]) : integer_power(in[0], in[1], dtype);
        },
    .own_data = powers,
    .adjust =
        [](Operator& op) {
          op.check_values = require_natural_exponents;
          op.usual_data = [](const Signature& signature, size_t input) {
            if (is_float(signature.data_type())) {
              return input == 0 ? Pattern::log_uniform(0.1, 10) : Pattern::uniform(-4, 4);
            }
            return input == 0 ? Pattern::bits() : Pattern::uniform(0, 12);
          };
        },
});

}  // namespace
}  // namespace optest::elementwise
