#include <algorithm>
#include <cmath>

#include "optest/ops/elementwise/elementwise.h"
#include "optest/tensor/rounding.h"

namespace optest::elementwise {
namespace {

struct Cast {
  explicit Cast(const Signature& signature)
      : from(signature.input(0).dtype),
        to(signature.attributes.dtype("to")),
        rounding(kRoundingNames.parse(signature.attributes.choice("rounding"))),
        saturate(signature.attributes.flag("saturate")) {}

  double clamped(double value) const {
    return saturate && std::isinf(value) ? std::copysign(format_of(to).max, value) : value;
  }

  DType from;
  DType to;
  Rounding rounding;
  bool saturate;
};

DTypes cast_types() { return float_types() + integer_types() + DTypes{DType::kBool}; }

// The judge saturates what it is given for an integer output, and takes NaN to 0.
void cast_floats(const Block& block) {
  const Cast cast(block.signature);
  const bool left_to_judge = cast.to == DType::kBool || (is_float(cast.to) && !cast.saturate &&
                                                         cast.rounding == Rounding::kNearestEven);
  for (size_t i = 0; i < block.size(); ++i) {
    const double x = block.a[i];
    if (left_to_judge) {
      block.y[i] = x;
    } else {
      block.y[i] = is_float(cast.to) ? cast.clamped(round_to(cast.to, x, cast.rounding))
                                     : round_to_integral(x, cast.rounding);
    }
  }
}

void cast_integers(const IntegerBlock& block) {
  const Cast cast(block.signature);
  std::ranges::copy(block.a, block.y.begin());
  for (size_t i = 0; i < block.size() && is_float(cast.to); ++i) {
    block.reals[i] = cast.clamped(round_integer_to(cast.to, block.a[i], cast.from, cast.rounding));
  }
}

TensorSpec infer_cast(const Signature& signature) {
  const Cast cast(signature);
  if (cast.to == DType::kFloat64) throw Refusal(Cause::kDType, "cast does not give float64");
  if (cast.rounding == Rounding::kOdd &&
      (cast.from != DType::kFloat32 || cast.to != DType::kFloat16)) {
    throw Refusal(Cause::kAttribute, "rounding=odd is only for float32 to float16");
  }
  return {cast.to, signature.input(0).shape};
}

void require_representable(const Call& call) {
  const Cast cast(call.signature);
  if (!is_float(cast.from) || !is_integer(cast.to) || cast.saturate) return;
  for_each_block(call, [&](const Block& block) {
    for (const double x : block.a) {
      if (Number(round_to_integral(x, cast.rounding)).fits(cast.to)) continue;
      throw Refusal(Cause::kValue, "{} is outside {}; saturate=true would clamp it", x,
                    name_of(cast.to));
    }
  });
}

Pattern usual_cast_data(const Signature& signature, size_t /*input*/) {
  const Cast cast(signature);
  if (!is_float(cast.from)) return Pattern::bits();
  return Pattern::uniform(is_integer(cast.to) && !is_signed(cast.to) ? 0 : -100, 100);
}

const bool kCast = add({
    .name = "cast",
    .attributes = {{"to", AttributeKind::kDType},
                   {.name = "rounding",
                    .kind = AttributeKind::kChoice,
                    .choices = kRoundingNames.all(),
                    .derive_default =
                        [](const Signature& signature) {
                          return is_float(signature.attributes.dtype("to")) ? "rint" : "trunc";
                        }},
                   {"saturate", AttributeKind::kBool, "false"}},
    .dtypes = cast_types(),
    .rule = Rule::correctly_rounded(),
    .reference = cast_floats,
    .integer_reference = cast_integers,
    // An infinite input did not overflow, so saturation may leave it as it is.
    .alternatives = [](const Suspect& x) -> Alternatives {
      if (std::isinf(x.a)) return {{.value = x.a}};
      return {};
    },
    .kernel =
        [](const Operands& in) {
          const Cast cast(in.signature);
          return convert(in[0], cast.to, {cast.rounding, cast.saturate});
        },
    .adjust =
        [](Operator& op) {
          op.infer = infer_cast;
          op.check_values = require_representable;
          op.usual_data = usual_cast_data;
          op.may_run_in_place = false;
        },
});

}  // namespace
}  // namespace optest::elementwise
