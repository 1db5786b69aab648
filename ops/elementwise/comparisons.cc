#include <functional>

#include "optest/ops/elementwise/built_in.h"
#include "optest/tensor/convert.h"

namespace optest::elementwise {
namespace {

template <class Compare>
bool add_comparison(const char* name, const Kernel& kernel) {
  return add({
      .name = name,
      .inputs = two_inputs(),
      .dtypes = float_types() + integer_types(),
      .rule = Rule::exact(),
      .reference = [](double a, double b) { return Compare()(a, b) ? 1.0 : 0.0; },
      .integer_reference =
          [](const IntegerBlock& block) {
            const DType dtype = block.signature.data_type();
            for (size_t i = 0; i < block.size(); ++i) {
              const int order = static_cast<int>(integer_less(dtype, block.b[i], block.a[i])) -
                                static_cast<int>(integer_less(dtype, block.a[i], block.b[i]));
              block.y[i] = Compare()(order, 0) ? 1 : 0;
            }
          },
      .kernel = kernel,
      .adjust =
          [](Operator& op) {
            give_bool(op);
            // Random numbers are hardly ever equal.
            op.usual_data = [](const Signature& s, size_t input) {
              if (!is_float(s.data_type())) {
                return Pattern::uniform(is_signed(s.data_type()) ? -3 : 0, 4);
              }
              return Pattern{Pattern::Kind::kValues, input == 0 ? std::vector<Number>{1.5, -2, 0}
                                                                : std::vector<Number>{1.5, 0}};
            };
          },
  });
}

using V = const Value&;
const bool kEq = add_comparison<std::equal_to<>>("eq", [](V a, V b) { return equal(a, b); });
const bool kNe = add_comparison<std::not_equal_to<>>("ne", [](V a, V b) { return ~equal(a, b); });
const bool kLt = add_comparison<std::less<>>("lt", [](V a, V b) { return a < b; });
const bool kLe = add_comparison<std::less_equal<>>("le", [](V a, V b) { return a <= b; });
const bool kGt = add_comparison<std::greater<>>("gt", [](V a, V b) { return a > b; });
const bool kGe = add_comparison<std::greater_equal<>>("ge", [](V a, V b) { return a >= b; });

}  // namespace
}  // namespace optest::elementwise
