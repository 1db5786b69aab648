// The operators that choose between values.

#include <cmath>

#include "optest/ops/elementwise/elementwise.h"
#include "optest/tensor/convert.h"

namespace optest::elementwise {
namespace {

using V = const Value&;

double greater_of(double a, double b) { return std::isunordered(a, b) ? a + b : std::fmax(a, b); }
double lesser_of(double a, double b) { return std::isunordered(a, b) ? a + b : std::fmin(a, b); }

Alternatives if_nan_is_ignored(const Suspect& suspect, double result) {
  if (!suspect.contract.max_ignores_nan) return {};
  return {{.value = result}};
}

const bool kMaximum = add({
    .name = "maximum",
    .inputs = two_inputs(),
    .dtypes = arithmetic_types(),
    .rule = Rule::exact(),
    .reference = greater_of,
    .integer_reference = [](int64_t a, int64_t b) { return std::max(a, b); },
    .alternatives = [](const Suspect& s) { return if_nan_is_ignored(s, std::fmax(s.a, s.b)); },
    .kernel = [](V a, V b) { return max(a, b); },
});

const bool kMinimum = add({
    .name = "minimum",
    .inputs = two_inputs(),
    .dtypes = arithmetic_types(),
    .rule = Rule::exact(),
    .reference = lesser_of,
    .integer_reference = [](int64_t a, int64_t b) { return std::min(a, b); },
    .alternatives = [](const Suspect& s) { return if_nan_is_ignored(s, std::fmin(s.a, s.b)); },
    .kernel = [](V a, V b) { return min(a, b); },
});

const bool kRelu = add({
    .name = "relu",
    .dtypes = float_types() + integer_types(),
    .rule = Rule::exact(),
    .reference = [](double x) { return x < 0 ? 0 : x; },
    .integer_reference =
        [](const IntegerBlock& block) {
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = integer_less(block.signature.data_type(), block.a[i], 0) ? 0 : block.a[i];
          }
        },
    .alternatives = [](const Suspect& s) { return if_nan_is_ignored(s, std::fmax(s.a, 0)); },
    .kernel = [](V x) { return max(x, 0); },
});

// Where the bounds cross, the upper one wins, as in NumPy.
const bool kClip = add({
    .name = "clip",
    .inputs = {{"x"}, {.name = "low", .optional = true}, {.name = "high", .optional = true}},
    .dtypes = float_types() + integer_types(),
    .data = {Pattern::normal(0, 1), Pattern::uniform(-1, 0), Pattern::uniform(0, 1)},
    .rule = Rule::exact(),
    .reference =
        [](const Block& block) {
          for (size_t i = 0; i < block.size(); ++i) {
            const double raised = block.b.empty() ? block.a[i] : greater_of(block.a[i], block.b[i]);
            block.y[i] = block.c.empty() ? raised : lesser_of(raised, block.c[i]);
          }
        },
    .integer_reference =
        [](const IntegerBlock& block) {
          for (size_t i = 0; i < block.size(); ++i) {
            int64_t& y = block.y[i] = block.a[i];
            if (!block.b.empty() && integer_less(block.signature.data_type(), y, block.b[i])) {
              y = block.b[i];
            }
            if (!block.c.empty() && integer_less(block.signature.data_type(), block.c[i], y)) {
              y = block.c[i];
            }
          }
        },
    .alternatives =
        [](const Suspect& s) {
          const double raised = s.signature.has_input(1) ? std::fmax(s.a, s.b) : s.a;
          return if_nan_is_ignored(s, s.signature.has_input(2) ? std::fmin(raised, s.c) : raised);
        },
    .kernel =
        [](const Operands& in) {
          const Value raised = in.has(1) ? max(in[0], in[1]) : in[0];
          return in.has(2) ? min(raised, in[2]) : raised;
        },
});

template <class T>
void choose(const BlockOf<T>& block) {
  for (size_t i = 0; i < block.size(); ++i) block.y[i] = block.a[i] != 0 ? block.b[i] : block.c[i];
}

const bool kWhere = add({
    .name = "where",
    .inputs = {{"condition", {DType::kBool}}, {"a"}, {"b"}},
    .dtypes = float_types() + integer_types() + DTypes{DType::kBool},
    .rule = Rule::exact().with_signed_zero(),
    .reference = choose<double>,
    .integer_reference = choose<int64_t>,
    .kernel = [](const Operands& in) { return select(in[0], in[1], in[2]); },
    .adjust = [](Operator& op) { op.may_run_in_place = false; },
});

}  // namespace
}  // namespace optest::elementwise
