#include "optest/ops/elementwise/integer_division.h"

namespace optest::elementwise {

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

}  // namespace optest::elementwise
