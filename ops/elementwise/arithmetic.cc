// Addition, multiplication, and what only touches a sign.

#include <cmath>

#include "optest/ops/elementwise/elementwise.h"

namespace optest::elementwise {
namespace {

const bool kAdd = add({
    .name = "add",
    .inputs = two_inputs(),
    .dtypes = arithmetic_types(),
    .rule = Rule::correctly_rounded(),
    .reference = [](double a, double b) { return a + b; },
    .integer_reference = wrapping_add,
    .kernel = [](const Value& a, const Value& b) { return a + b; },
});

const bool kSub = add({
    .name = "sub",
    .inputs = two_inputs(),
    .dtypes = arithmetic_types(),
    .rule = Rule::correctly_rounded(),
    .reference = [](double a, double b) { return a - b; },
    .integer_reference = wrapping_sub,
    .kernel = [](const Value& a, const Value& b) { return a - b; },
});

const bool kMul = add({
    .name = "mul",
    .inputs = two_inputs(),
    .dtypes = arithmetic_types(),
    .rule = Rule::correctly_rounded(),
    .reference = [](double a, double b) { return a * b; },
    .integer_reference = wrapping_mul,
    .kernel = [](const Value& a, const Value& b) { return a * b; },
});

const bool kNeg = add({
    .name = "neg",
    .dtypes = float_types() + integer_types(),
    .rule = Rule::exact().with_signed_zero(),
    .reference = [](double x) { return -x; },
    .integer_reference = [](int64_t x) { return wrapping_sub(0, x); },
    .kernel = [](const Value& x) { return -x; },
});

bool is_negative(const IntegerBlock& block, size_t i) {
  return is_signed(block.signature.data_type()) && block.a[i] < 0;
}

const bool kAbs = add({
    .name = "abs",
    .dtypes = float_types() + integer_types(),
    .rule = Rule::exact().with_signed_zero(),
    .reference = [](double x) { return std::abs(x); },
    .integer_reference =
        [](const IntegerBlock& block) {
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = is_negative(block, i) ? wrapping_sub(0, block.a[i]) : block.a[i];
          }
        },
    .kernel = [](const Value& x) { return abs(x); },
});

const bool kSign = add({
    .name = "sign",
    .dtypes = float_types() + integer_types(),
    .rule = Rule::exact(),
    .reference = [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); },
    .integer_reference =
        [](const IntegerBlock& block) {
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = is_negative(block, i) ? -1 : static_cast<int64_t>(block.a[i] != 0);
          }
        },
    .kernel = [](const Value& x) { return select(x > 0, 1, select(x < 0, -1, x)); },
});

}  // namespace
}  // namespace optest::elementwise
