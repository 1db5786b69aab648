#include <algorithm>
#include <cmath>

#include "optest/ops/elementwise/elementwise.h"
#include "optest/ops/elementwise/narrow_casts.h"
#include "optest/tensor/rounding.h"

namespace optest::elementwise {
namespace {

struct Cast {
  explicit Cast(const Signature& signature)
      : from(signature.input(0).dtype),
        to(signature.attributes.dtype("to")),
        rounding(kRoundingNames.parse(signature.attributes.choice("rounding"))),
        saturate(signature.attributes.flag("saturate")) {}

  // Infinity stands for overflow, even in a type without one: the judge knows what may replace it.
  double clamped(double value) const {
    return saturate && std::isinf(value) ? std::copysign(format_of(to).max, value) : value;
  }

  double rounded_to_float(double x) const {
    const NumberFormat& format = format_of(to);
    // float8_e8m0fnu has no zero to underflow to.
    if (!format.has_sign && x > 0) x = std::max(x, ulp_at(0, format));
    return clamped(round_as_ieee(to, x, rounding));
  }

  DType from;
  DType to;
  Rounding rounding;
  bool saturate;
};

// Those that `check` pairs with each other. A narrow type has probes of its own.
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
      block.y[i] =
          is_float(cast.to) ? cast.rounded_to_float(x) : round_to_integral(x, cast.rounding);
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

Alternatives other_right_results(const Suspect& x) {
  // An infinite input did not overflow, so saturation may leave it as it is.
  if (std::isinf(x.a)) return {{.value = x.a}};
  // PyTorch rounds up all that lies between float8_e8m0fnu's two least numbers.
  const bool to_e8m0 = x.signature.output.dtype == DType::kFloat8E8M0Fnu;
  if (to_e8m0 && x.a > 0x1p-127 && x.a < 0x1p-126) return {{.value = 0x1p-126}};
  return {};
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
  // A number of the source that the target holds, so that no rounding carries a draw past it.
  const double most =
      round_to(cast.from, std::min(100.0, greatest_of(cast.to)), Rounding::kTruncate);
  const bool positive =
      is_float(cast.to) ? !format_of(cast.to).has_sign : is_integer(cast.to) && !is_signed(cast.to);
  if (!is_narrow(cast.from) && !is_narrow(cast.to)) {
    return Pattern::uniform(positive ? 0 : -100, 100);
  }
  return Pattern::uniform(positive ? 0 : -most, most);
}

std::vector<AttributeTexts> cast_variants(DType from) {
  std::vector<AttributeTexts> variants;
  const DType usual = from == DType::kFloat32 ? DType::kFloat16 : DType::kFloat32;
  DTypes targets = cast_types();
  std::erase(targets, usual);
  targets.insert(targets.begin(), usual);
  for (const DType to : targets) {
    const std::string name(name_of(to));
    variants.push_back({{"to", name}});
    const bool rounds = to != from && to != DType::kBool && from != DType::kBool &&
                        (is_float(from) || is_float(to));
    // Between floats, only narrowing rounds. For integers, two widths stand for all.
    const bool telling =
        is_float(from) ? to != DType::kFloat32 : bits_of(from) >= 32 && is_signed(from);
    if (!rounds || !telling) continue;
    variants.push_back({{"to", name}, {"saturate", "true"}});
    if (!is_float(to) && to != DType::kInt32 && to != DType::kInt8) continue;
    for (const std::string& mode : kRoundingNames.all()) {
      if (mode == "odd" && (from != DType::kFloat32 || to != DType::kFloat16)) continue;
      if (mode != (is_float(to) ? "rint" : "trunc")) {
        variants.push_back({{"to", name}, {"rounding", mode}});
      }
    }
  }
  return variants;
}

// Halfway between neighbours of `to`, even and odd, from its subnormals to its overflow.
std::vector<Number> midpoints(DType from, DType to) {
  const NumberFormat& format = format_of(to);
  std::vector<Number> points;
  for (const int exponent : {format.min_exponent, 0, 11, 15, 24, 30, 40, 62, format.max_exponent}) {
    const double base = power_of_two(exponent);
    const double half = base * power_of_two(-format.fraction_bits - 1);
    for (const double x : {half, 3 * half, base + half, base + 3 * half, 2 * base - half}) {
      for (const double point : {x, -x}) {
        if (is_float(from) ? x <= format_of(from).max : Number(point).fits(from)) {
          points.push_back(is_float(from) ? Number(point) : Number(static_cast<int64_t>(point)));
        }
      }
    }
  }
  return points;
}

void cast_data(DataSets& sets, DType from, const AttributeTexts& attributes) {
  const DType to = parse_dtype(attributes.at("to"));
  if (const std::vector<Number> ties = is_float(to) ? midpoints(from, to) : std::vector<Number>{};
      !ties.empty()) {
    sets.push_back({"ties", {Pattern::near(ties)}});
  }
  if (!is_float(from) || !is_integer(to)) return;
  const auto top = static_cast<double>(integer_max(to));
  const auto bottom = static_cast<double>(integer_min(to));
  std::vector<Number> halves = {0.5, 1, 1.5, 2.5, 3.5, 40.5};
  if (is_signed(to)) halves.insert(halves.end(), {-0.5, -1, -1.5, -2.5, -3.5, -40.5});
  if (attributes.contains("saturate")) {
    sets.push_back({"edges", {Pattern::near({top, bottom})}});
  } else {
    // The greatest number of the source that no rounding carries out of the target.
    const double most =
        round_to(from, std::min(top * (1 - 0x1p-52), format_of(from).max), Rounding::kTruncate);
    const double least = std::max(bottom, -format_of(from).max);
    const Pattern any =
        is_signed(to) ? Pattern::spread(0.01, most) : Pattern::log_uniform(0.01, most);
    sets = {{"magnitudes", {any}, DataSet::Extent::kLong},
            {"edges", {Pattern::mix({most, least, 0, -0.0, 1})}}};
  }
  sets.push_back({"ties", {Pattern::near(halves)}});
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
    .dtypes = cast_types() + narrow_types(),
    .rule = Rule::correctly_rounded(),
    .reference = cast_floats,
    .integer_reference = cast_integers,
    .alternatives = other_right_results,
    .kernel =
        [](const Operands& in) {
          const Cast cast(in.signature);
          return convert(in[0], cast.to, {cast.rounding, cast.saturate});
        },
    .variants = cast_variants,
    .own_data = cast_data,
    .adjust =
        [](Operator& op) {
          op.infer = infer_cast;
          op.check_values = require_representable;
          op.usual_data = usual_cast_data;
          op.may_run_in_place = false;
          op.narrow_types_on_request = true;
          op.probes = [usual = op.probes](Probes& probes) {
            is_narrow(probes.dtype) ? probe_narrow_casts(probes) : usual(probes);
          };
        },
});

}  // namespace
}  // namespace optest::elementwise
