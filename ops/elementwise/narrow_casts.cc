#include "optest/ops/elementwise/narrow_casts.h"

#include <utility>

#include "optest/tensor/minifloat.h"
#include "optest/tensor/rounding.h"

namespace optest::elementwise {
namespace {

using enum DType;

Probe& add_cast(Probes& probes, const std::string& label, ProbeInput input, DType to,
                AttributeTexts attributes = {}) {
  attributes["to"] = name_of(to);
  return probes.add({label, {std::move(input)}, std::move(attributes)});
}

// An odd extent leaves half a byte over in a 4-bit type, and the shapes have many.
void add_shapes(Probes& probes, DType from, DType to) {
  add_cast(probes, "round", {kRoundShape, {}, from}, to).vary_placement = true;
  add_cast(probes, "ragged", {kRaggedShape, {}, from}, to).vary_placement = true;
  for (const Dims& shape : probes.any_shapes()) add_cast(probes, "", {shape, {}, from}, to);
}

void add_every_code(Probes& probes) {
  for (const DType to : float_types() + DTypes{kInt8, kInt32, kBool} + narrow_types()) {
    // NaN and the ends of the range are outside the integers, unless the cast saturates.
    const bool partial = is_float(probes.dtype) && is_integer(to);
    if (partial) add_cast(probes, "ragged", {kRaggedShape}, to);
    add_cast(probes, "every_pattern", {kRaggedShape, Pattern::every()}, to,
             partial ? AttributeTexts{{"saturate", "true"}} : AttributeTexts{});
  }
}

// Halfway between neighbours: the first two, the last two before overflow, and some between.
Pattern near_ties(DType to) {
  std::vector<double> numbers = Minifloat::of(to).numbers();
  std::erase_if(numbers, [](double x) { return x < 0; });
  numbers.push_back(numbers.back() + ulp_at(numbers.back(), format_of(to)));
  std::vector<Number> ties;
  for (size_t i = 1; i < numbers.size(); ++i) {
    if (i > 2 && i + 2 < numbers.size() && i % (numbers.size() / 8 | 1) != 0) continue;
    const double tie = (numbers[i - 1] + numbers[i]) / 2;
    ties.insert(ties.end(), {tie, -tie});
  }
  return Pattern::near(ties);
}

void add_casts_to_minifloat(Probes& probes, const AttributeTexts& mode) {
  const DType to = probes.dtype;
  add_cast(probes, "ties", {kRaggedShape, near_ties(to), kFloat32}, to, mode);
  add_cast(probes, "special", {kRaggedShape, Pattern::special(), kFloat32}, to, mode);
  add_cast(probes, "every_exponent", {kRaggedShape, Pattern::bits(), kFloat32}, to, mode);
  for (const DType from : {kFloat16, kBFloat16, kInt8}) {
    add_cast(probes, "every_pattern", {Dims{kLongLength}, Pattern::every(), from}, to, mode);
  }
}

void add_casts_to_integer(Probes& probes, const AttributeTexts& mode) {
  const DType to = probes.dtype;
  std::vector<Number> halves = {0.5, 1, 1.5, 2.5, 3.5};
  if (is_signed(to)) halves.insert(halves.end(), {-0.5, -1, -1.5, -2.5, -3.5});
  for (const DType from : float_types()) {
    add_cast(probes, "ties", {kRaggedShape, Pattern::near(halves), from}, to, mode);
    const std::optional<Pattern> any =
        mode.contains("saturate") ? std::optional(Pattern::special()) : std::nullopt;
    add_cast(probes, any ? "special" : "ragged", {kRaggedShape, any, from}, to, mode);
  }
  if (!mode.empty()) return;
  add_cast(probes, "every_pattern", {kRaggedShape, Pattern::every(), kInt8}, to);
  add_cast(probes, "ragged", {kRaggedShape, {}, kInt32}, to);
}

}  // namespace

void probe_narrow_casts(Probes& probes) {
  const DType narrow = probes.dtype;
  add_shapes(probes, narrow, kFloat32);
  add_every_code(probes);
  add_shapes(probes, kFloat32, narrow);
  std::vector<AttributeTexts> modes = {{}, {{"saturate", "true"}}};
  for (const std::string& rounding : kRoundingNames.all()) {
    const bool usual = rounding == (is_float(narrow) ? "rint" : "trunc");
    if (!usual && rounding != "odd") modes.push_back({{"rounding", rounding}});
  }
  for (const AttributeTexts& mode : modes) {
    (is_float(narrow) ? add_casts_to_minifloat : add_casts_to_integer)(probes, mode);
  }
}

}  // namespace optest::elementwise
