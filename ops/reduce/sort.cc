// All elements along an axis, in order, and where each came from.

#include "optest/ops/reduce/line_data.h"
#include "optest/ops/reduce/ranking.h"

namespace optest::reduce {
namespace {

TensorSpec infer_sorted(const Signature& signature) {
  const TensorSpec& x = signature.input(0);
  if (x.rank() == 0) throw Refusal(Cause::kShape, "sort needs a rank of 1 or more");
  normalise_axis(signature.attributes.integer("axis"), x.rank());
  return x;
}

void add_sort_probes(Probes& probes) {
  const auto add = [&](const std::string& label, const Dims& shape,
                       std::optional<Pattern> data = {}) -> Probe& {
    return probes.add({label, {{shape, std::move(data)}}});
  };
  add("round", kRoundShape).vary_placement = true;
  add("ragged", kRaggedShape).vary_placement = true;
  add("", kRaggedShape).attributes["descending"] = "true";
  for (const Dims& shape : std::vector<Dims>{
           {173}, {9, 1}, {9, 7}, {0, 7}, {9, 0}, {3, 1025}, {2, 4099}, {kLongLength}, {4099, 3}}) {
    add("", shape);
  }
  for (const int64_t length : probes.lengths()) add("", {2, length});
  for (const auto& [label, pattern, crossed] : line_data(probes.dtype, 173, false)) {
    add(label, {9, 173}, pattern);
  }
  add("ties", {5, 1025}, Pattern::mix({0, 1, 2, 3}));
  for (const char* axis : {"0", "1", "-2"}) add("", {3, 41, 7}).attributes["axis"] = axis;
  probes.add_factor(std::vector<AttributeTexts>{{{"descending", "true"}}});
  probes.add_factor(std::vector<AttributeTexts>{{{"axis", "0"}}});
}

const bool kSort = add_ranking({.name = "sort",
                                .inputs = {{"x"}},
                                .attributes = {{"axis", AttributeKind::kInt, "-1"},
                                               {"descending", AttributeKind::kBool, "false"}},
                                .probes = add_sort_probes},
                               infer_sorted);

}  // namespace
}  // namespace optest::reduce
