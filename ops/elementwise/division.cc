// Quotients and roots.

#include <cmath>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/elementwise/elementwise.h"

namespace optest::elementwise {
namespace {

const Rule kQuotientRule = Rule::approximated(2.5).with_signed_zero();

int64_t floor_divide(int64_t a, int64_t b) {
  const int64_t remainder = a % b;
  return a / b - (remainder != 0 && (remainder < 0) != (b < 0) ? 1 : 0);
}

// The vector unit can't divide integers, and float32 is too short to stand in, so this runs on
// the scalar unit, which truncates.
Value floor_divide_lanes(const Value& a, const Value& b) {
  const Value quotient = a / b;
  const Value remainder = a - quotient * b;
  return select(~equal(remainder, 0) & ((remainder ^ b) < 0), quotient - 1, quotient);
}

void require_integer_quotients(Operator& op, bool zero_divisor_allowed) {
  op.check_values = [zero_divisor_allowed](const Call& call) {
    const DType dtype = call.signature.data_type();
    if (is_float(dtype)) return;
    for_each_block(call, [&](const IntegerBlock& block) {
      for (size_t i = 0; i < block.size(); ++i) {
        const bool overflows = block.a[i] == integer_min(dtype) && block.b[i] == -1;
        if (overflows || (block.b[i] == 0 && !zero_divisor_allowed)) {
          throw Refusal(Cause::kValue, "{} / {} has no result in {}", block.a[i], block.b[i],
                        name_of(dtype));
        }
      }
    });
  };
  op.usual_data = [zero_divisor_allowed](const Signature& signature, size_t input) {
    const DType dtype = signature.data_type();
    if (is_float(dtype) || input == 0) return Pattern::ordinary(dtype);
    return Pattern::uniform(zero_divisor_allowed ? 0 : 1, 100);
  };
}

// Keeps MIN / -1 out, and zero divisors unless they have a result.
void integer_quotients(DataSets& sets, DType dtype, bool zero_divisor_allowed) {
  if (is_float(dtype)) return;
  const auto top = static_cast<double>(integer_max(dtype));
  std::vector<Number> dividends = edge_values(dtype);
  std::vector<Number> divisors = fitting(dtype, {1, 2, 3, 7, 10, 49, -1, -2, -3, -7, -10});
  if (zero_divisor_allowed) divisors.emplace_back(0);
  std::vector<Number> for_the_least = dividends;
  for_the_least.insert(for_the_least.end(), divisors.begin(), divisors.end());
  std::erase_if(for_the_least, [&](const Number& b) {
    return b.bits() == -1 || (b.bits() == 0 && !zero_divisor_allowed);
  });
  if (is_signed(dtype)) {
    std::erase_if(dividends, [&](const Number& a) { return a.bits() == integer_min(dtype); });
  }
  const Pattern any = Pattern::spread(1, top);
  const Pattern small = Pattern::uniform(is_signed(dtype) ? -50 : 0, 51);
  sets = {{"signs", {small, Pattern::mix(divisors)}},
          {"magnitudes", {any, any}, DataSet::Extent::kLong},
          {"small_divisors", {any, Pattern::mix(divisors)}},
          {"edges", {Pattern::mix(dividends), Pattern::mix(divisors)}},
          {"extremes", {Pattern::special(), Pattern::mix(for_the_least)}}};
  for (const Number& divisor : fitting(dtype, {1, 2, 7, -1, -4})) {
    sets.push_back({"scalar", {any, Pattern::constant(divisor)}, DataSet::Extent::kScalarSecond});
  }
}

bool floors(const Attributes& attributes) { return attributes.choice("rounding") == "floor"; }

const bool kDiv = add({
    .name = "div",
    .inputs = two_inputs(),
    .attributes = {{"rounding", AttributeKind::kChoice, "floor", {"floor", "trunc"}}},
    .dtypes = arithmetic_types(),
    .rule = kQuotientRule,
    .reference = [](double a, double b) { return a / b; },
    .integer_reference =
        [](const IntegerBlock& block) {
          const bool floor = floors(block.attributes());
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = floor ? floor_divide(block.a[i], block.b[i]) : block.a[i] / block.b[i];
          }
        },
    .baseline = [](float a, float b) { return a / b; },
    .kernel =
        [](const Operands& in) {
          const bool floor = !is_float(in[0].dtype()) && floors(in.attributes());
          return floor ? floor_divide_lanes(in[0], in[1]) : in[0] / in[1];
        },
    .own_data = [](DataSets& sets, DType dtype,
                   const auto&) { integer_quotients(sets, dtype, false); },
    .adjust = [](Operator& op) { require_integer_quotients(op, false); },
});

const bool kRealDiv = add({
    .name = "real_div",
    .inputs = two_inputs(),
    .rule = kQuotientRule,
    .reference = [](double a, double b) { return a / b; },
    .baseline = [](float a, float b) { return a / b; },
    .kernel = [](const Value& a, const Value& b) { return a / b; },
});

const bool kDivNoNan = add({
    .name = "div_no_nan",
    .inputs = two_inputs(),
    .dtypes = float_types() + DTypes{DType::kInt8, DType::kUInt8, DType::kInt32},
    .rule = Rule::approximated(2.5),
    .reference = [](double a, double b) { return b == 0 ? 0 : a / b; },
    .integer_reference = [](int64_t a, int64_t b) { return b == 0 ? 0 : floor_divide(a, b); },
    .baseline = [](float a, float b) { return b == 0 ? 0 : a / b; },
    .kernel =
        [](const Value& a, const Value& b) {
          if (!is_float(a.dtype())) return select(equal(b, 0), 0, floor_divide_lanes(a, b));
          // The divider flushes a subnormal divisor, so it must count as zero here too.
          return select(abs(b) < vector_math::kLeastNormal, 0, a / b);
        },
    .own_data = [](DataSets& sets, DType dtype,
                   const auto&) { integer_quotients(sets, dtype, true); },
    .adjust = [](Operator& op) { require_integer_quotients(op, true); },
});

// The reciprocal and rsqrt instructions are too coarse for these two, so they divide.
const bool kReciprocal = add({
    .name = "reciprocal",
    .rule = kQuotientRule,
    .reference = [](double x) { return 1 / x; },
    .baseline = [](float x) { return 1 / x; },
    .kernel = [](const Value& x) { return 1 / x; },
});

const bool kRsqrt = add({
    .name = "rsqrt",
    .data = {Pattern::log_uniform(1e-3, 1e3)},
    .rule = Rule::approximated(2).with_signed_zero(),
    .reference = [](double x) { return 1 / std::sqrt(x); },
    .baseline = [](float x) { return 1 / std::sqrt(x); },
    .kernel = [](const Value& x) { return 1 / sqrt(x); },
});

const bool kSqrt = add({
    .name = "sqrt",
    .data = {Pattern::log_uniform(1e-3, 1e3)},
    .rule = Rule::approximated(3).with_signed_zero(),
    .reference = [](double x) { return std::sqrt(x); },
    .baseline = [](float x) { return std::sqrt(x); },
    .kernel = [](const Value& x) { return sqrt(x); },
});

}  // namespace
}  // namespace optest::elementwise
