// Operators on bits and on truth, and the tests of a number's class.

#include <cmath>
#include <functional>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/elementwise/built_in.h"

namespace optest::elementwise {
namespace {

using V = const Value&;

DTypes bit_types() { return integer_types() + DTypes{DType::kBool}; }

template <class Combine>
bool add_bitwise(const char* name, npu::Op op) {
  return add_built_in({
      .name = name,
      .inputs = two_inputs(),
      .dtypes = bit_types(),
      .rule = Rule::exact(),
      .integer_reference = [](int64_t a, int64_t b) { return Combine()(a, b); },
      .kernel = [op](V a, V b) { return apply(op, {a, b}); },
  });
}

const bool kAnd = add_bitwise<std::bit_and<>>("bitwise_and", npu::Op::kAnd);
const bool kOr = add_bitwise<std::bit_or<>>("bitwise_or", npu::Op::kOr);
const bool kXor = add_bitwise<std::bit_xor<>>("bitwise_xor", npu::Op::kXor);

const bool kNot = add_built_in({
    .name = "bitwise_not",
    .dtypes = bit_types(),
    .rule = Rule::exact(),
    .integer_reference =
        [](const IntegerBlock& block) {
          const int64_t all = block.signature.data_type() == DType::kBool ? 1 : -1;
          for (size_t i = 0; i < block.size(); ++i) block.y[i] = block.a[i] ^ all;
        },
    .kernel =
        [](const Operands& in) {
          return in[0] ^ (in.signature.data_type() == DType::kBool ? 1 : -1);
        },
});

// A count that is negative or not less than the width shifts every bit out, as in NumPy.
int64_t shifted(int64_t a, int64_t count, DType dtype, bool left) {
  const auto bits = static_cast<uint64_t>(a);
  const bool keeps_sign = !left && is_signed(dtype);
  if (count < 0 || count >= bits_of(dtype)) return keeps_sign && a < 0 ? -1 : 0;
  if (keeps_sign) return a >> count;
  return static_cast<int64_t>(left ? bits << count : bits >> count);
}

// The model's shifts are logical, so a negative number is inverted before and after.
Value shift_right_keeping_sign(V a, V count) { return select(a < 0, ~(~a >> count), a >> count); }

bool add_shift(const char* name, bool left) {
  return add_built_in({
      .name = name,
      .inputs = two_inputs(),
      .dtypes = integer_types(),
      .rule = Rule::exact(),
      .integer_reference =
          [left](const IntegerBlock& block) {
            for (size_t i = 0; i < block.size(); ++i) {
              block.y[i] = shifted(block.a[i], block.b[i], block.signature.data_type(), left);
            }
          },
      .kernel = [left](V a, V b) { return left ? a << b : shift_right_keeping_sign(a, b); },
      .own_data =
          [](DataSets& sets, DType dtype, const AttributeTexts&) {
            sets.push_back({"counts", {Pattern::bits(), Pattern::uniform(0, bits_of(dtype) + 2)}});
          },
      .adjust =
          [](Operator& op) {
            op.usual_data = [](const Signature& signature, size_t input) {
              if (input == 0) return Pattern::bits();
              return Pattern::uniform(0, bits_of(signature.data_type()));
            };
          },
  });
}

const bool kLeftShift = add_shift("bitwise_left_shift", true);
const bool kRightShift = add_shift("bitwise_right_shift", false);

// Random numbers are hardly ever zero.
void test_truth(Operator& op) {
  give_bool(op);
  op.usual_data = [](const Signature& signature, size_t) {
    return Pattern::mix(fitting(signature.data_type(), {0, 0, 1, 2, -4, 256, 0.25}));
  };
}

const bool kLogicalAnd = add_built_in({
    .name = "logical_and",
    .inputs = two_inputs(),
    .dtypes = float_types() + bit_types(),
    .rule = Rule::exact(),
    .reference = [](double a, double b) { return a != 0 && b != 0 ? 1.0 : 0.0; },
    .integer_reference = [](int64_t a, int64_t b) { return int64_t{a != 0 && b != 0 ? 1 : 0}; },
    .kernel = [](V a, V b) { return ~(equal(a, 0) | equal(b, 0)); },
    .adjust = test_truth,
});

const bool kLogicalNot = add_built_in({
    .name = "logical_not",
    .dtypes = float_types() + bit_types(),
    .rule = Rule::exact(),
    .reference = [](double x) { return x == 0 ? 1.0 : 0.0; },
    .integer_reference = [](int64_t x) { return int64_t{x == 0 ? 1 : 0}; },
    .kernel = [](V x) { return equal(x, 0); },
    .adjust = test_truth,
});

const bool kIsNan = add_built_in({
    .name = "isnan",
    .data = {Pattern::special()},
    .rule = Rule::exact(),
    .reference = [](double x) { return std::isnan(x) ? 1.0 : 0.0; },
    .kernel = [](V x) { return is_nan(x); },
    .adjust = give_bool,
});

const bool kIsFinite = add_built_in({
    .name = "isfinite",
    .data = {Pattern::special()},
    .rule = Rule::exact(),
    .reference = [](double x) { return std::isfinite(x) ? 1.0 : 0.0; },
    .kernel = [](V x) { return abs(x) < vector_math::kInfinity; },
    .adjust = give_bool,
});

// Widening a NaN keeps its sign on some devices and loses it on others.
Alternatives unless_sign_is_of_nan(double source) {
  return std::isnan(source) ? Alternatives{Alternative::unjudged()} : Alternatives{};
}

const bool kSignbit = add_built_in({
    .name = "signbit",
    .dtypes = float_types() + DTypes{DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64},
    .rule = Rule::exact(),
    .reference = [](double x) { return std::copysign(0.5, -x) + 0.5; },
    .integer_reference = [](int64_t x) { return int64_t{x < 0 ? 1 : 0}; },
    .alternatives = [](const Suspect& x) { return unless_sign_is_of_nan(x.a); },
    .kernel = [](V x) { return (is_float(x.dtype()) ? as_int(x) : x) < 0; },
    .adjust = give_bool,
});

const bool kCopysign = add_built_in({
    .name = "copysign",
    .inputs = two_inputs(),
    .rule = Rule::exact().with_signed_zero(),
    .reference = [](double a, double b) { return std::copysign(a, b); },
    .alternatives = [](const Suspect& x) -> Alternatives {
      if (std::isnan(x.b)) return {{.value = -std::copysign(x.a, x.b)}};
      return {};
    },
    .kernel = [](V a, V b) { return flip_sign(abs(a), b); },
});

}  // namespace
}  // namespace optest::elementwise
