// Relatives of relu that let something of a negative number through.

#include <cmath>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/elementwise/built_in.h"

namespace optest::elementwise {
namespace {

const bool kLeakyRelu = add_built_in({
    .name = "leaky_relu",
    .attributes = {{"slope", AttributeKind::kFloat, "0.01"}},
    .rule = Rule::approximated(1.5),  // the slope is rounded too
    .reference =
        [](const Block& block) {
          const double slope = block.attributes().real("slope");
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = block.a[i] < 0 ? block.a[i] * slope : block.a[i];
          }
        },
    .kernel =
        [](const Operands& in) {
          return select(in[0] < 0, in[0] * in.attributes().real("slope"), in[0]);
        },
    // max(x, slope x) is right only for a slope of at most 1.
    .variants =
        [](DType) { return std::vector<AttributeTexts>{{}, {{"slope", "0.2"}}, {{"slope", "3"}}}; },
});

const bool kPrelu = add_built_in({
    .name = "prelu",
    .inputs = {{"x"}, {"slope"}},
    .rule = {.kind = Rule::Kind::kCorrectlyRounded, .ulps = 0.5, .narrow_ulps = 0.5},
    .reference = [](double x, double slope) { return x < 0 ? x * slope : x; },
    // Libraries differ on the side that zero is on, which shows with a slope that is not finite.
    .alternatives = [](const Suspect& x) -> Alternatives {
      if (x.contract.flushed(x.signature.data_type(), x.a) == 0) return {{.value = 0 * x.b}};
      return {};
    },
    .kernel = [](const Value& x, const Value& slope) { return select(x < 0, x * slope, x); },
    .adjust =
        [](Operator& op) {
          op.infer = [](const Signature& signature) {
            if (broadcast_inputs(signature) != signature.input(0).shape) {
              throw Refusal(Cause::kShape, "a slope of {} does not broadcast to x, of {}",
                            shape_text(signature.input(1).shape),
                            shape_text(signature.input(0).shape));
            }
            return signature.input(0);
          };
        },
});

const bool kElu = add_built_in({
    .name = "elu",
    .attributes = {{"alpha", AttributeKind::kFloat, "1"}},
    .data = {Pattern::normal(0, 3)},
    .rule = Rule::approximated(4.5),
    .reference =
        [](const Block& block) {
          const double alpha = block.attributes().real("alpha");
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = block.a[i] < 0 ? alpha * std::expm1(block.a[i]) : block.a[i];
          }
        },
    // ONNX defines it by exp(x) - 1, which leaves exp's 3 ULP under 1.
    .slack =
        [](const Block& block) {
          const double cancelled = 3 * kRoundoff * std::abs(block.attributes().real("alpha"));
          for (size_t i = 0; i < block.size(); ++i) block.y[i] = block.a[i] < 0 ? cancelled : 0;
        },
    .kernel =
        [](const Operands& in) {
          const Value below = vector_math::expm1(in[0]) * in.attributes().real("alpha");
          return select(in[0] < 0, below, in[0]);
        },
    .hard_points = {0.0004, 17.33},
    .variants = [](DType) { return std::vector<AttributeTexts>{{}, {{"alpha", "1.6733"}}}; },
});

}  // namespace
}  // namespace optest::elementwise
