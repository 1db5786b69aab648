// Quotients and roots.

#include <cmath>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/elementwise/built_in.h"
#include "optest/ops/elementwise/integer_division.h"

namespace optest::elementwise {
namespace {

const Rule kQuotientRule = Rule::approximated(2.5).with_signed_zero();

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

const bool kCbrt = add_built_in({
    .name = "cbrt",
    .data = {Pattern::spread(1e-3, 1e3)},
    .rule = Rule::approximated(2).with_signed_zero(),
    .reference = wide::cbrt,
    .baseline = [](float x) { return std::cbrt(x); },
    .kernel =
        [](const Value& x) {
          const Value a = abs(x);
          const Value guess = exp(ln(a) * (1.0 / 3));
          const Value root = fma(a / (guess * guess) - guess, 1.0 / 3, guess);  // Newton's step
          const Value ordinary = (guess > 0) & (guess < vector_math::kInfinity);
          return flip_sign(select(ordinary, root, guess), x);
        },
    .hard_points = {8, 27, 1000},
});

}  // namespace
}  // namespace optest::elementwise
