// The k greatest or least elements along an axis, in order, and where they are.

#include <algorithm>
#include <vector>

#include "optest/ops/reduce/line_data.h"
#include "optest/ops/reduce/ranking.h"

namespace optest::reduce {
namespace {

TensorSpec infer_values(const Signature& signature) {
  TensorSpec values = signature.input(0);
  if (values.rank() == 0) throw Refusal(Cause::kShape, "topk needs a rank of 1 or more");
  int64_t& length =
      values.shape[normalise_axis(signature.attributes.integer("axis"), values.rank())];
  const int64_t k = signature.attributes.integer("k");
  if (k < 0 || k > length) {
    throw Refusal(Cause::kAttribute, "k={} must be from 0 to the length of the axis, {}", k,
                  length);
  }
  length = k;
  return values;
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& attributes) {
  const Dims shape = {sizes.at("lines"), sizes.at("k") + sizes.at("left_out")};
  const auto axis = attributes.find("axis");
  const bool down = axis != attributes.end() && (axis->second == "0" || axis->second == "-2");
  return {{down ? Dims{shape[1], shape[0]} : shape}, {{"k", std::to_string(sizes.at("k"))}}};
}

void add_probes(Probes& probes) {
  const auto add = [&](const std::string& label, const Dims& shape, int64_t k,
                       std::optional<Pattern> data = {}) -> Probe& {
    Probe& probe =
        probes.add_sized(label, {{"lines", shape[0]}, {"k", k}, {"left_out", shape[1] - k}});
    probe.inputs[0].data = std::move(data);
    return probe;
  };
  add("round", kRoundShape, 8).vary_placement = true;
  add("ragged", kRaggedShape, 5).vary_placement = true;
  for (const int64_t k : {1, 2, 33, 172, 173}) add("", kRaggedShape, k);
  add("", kRaggedShape, 5).attributes["largest"] = "false";
  // The experts of mixture models, and sampling from a vocabulary.
  add("", {33, 8}, 2);
  add("", {33, 60}, 4);
  add("", {33, 128}, 8);
  add("", {33, 160}, 6);
  add("", {3, 32000}, 50);
  add("", {9, 1}, 1);
  add("", {9, 7}, 7);
  add("", {2, 2053}, 1031);
  add("", {kManyRows, 3}, 2);
  for (const int64_t length : probes.lengths()) add("", {3, length}, std::min<int64_t>(length, 5));

  for (const Dims& shape : {kRaggedShape, Dims{9, 1025}, Dims{5, kLongLength}}) {
    for (const auto& [label, pattern, crossed] : line_data(probes.dtype, shape[1], false)) {
      const bool wanted =
          shape == kRaggedShape || (shape[1] < kLongLength ? crossed : label == "far_end");
      if (wanted) add(label, shape, shape[1] < kLongLength ? 5 : 2, pattern);
    }
  }
  // Equal scores on both sides of the cut, and throughout.
  for (const int64_t k : {1, 33, 173}) add("ties", kRaggedShape, k, Pattern::mix({0, 1, 2, 3}));
  add("ties", {9, 1025}, 300, Pattern::mix({0, 1, 2, 3}));
  // Many short rows get a thread each, and so another kernel.
  for (const LineData& set : line_data(probes.dtype, 19, false)) {
    if (set.crossed) add("short_rows_" + set.label, {1031, 19}, 5, set.pattern);
  }
  // A selection by radix finds the whole row in one bucket.
  if (is_float(probes.dtype)) add("close", {3, 32000}, 50, Pattern::uniform(1.0, 1.125));

  const auto along = [&](const Dims& shape, int64_t axis, int64_t k) -> Probe& {
    return probes.add({"", {{shape}}, {{"axis", std::to_string(axis)}, {"k", std::to_string(k)}}});
  };
  along({173}, 0, 5).vary_placement = true;
  along(kRaggedShape, 0, 5).vary_placement = true;
  for (const int64_t axis : {0, 1, 2, -2}) along({3, 5, 7}, axis, 2);
  along({3, 41, 173}, 1, 5);
  along({3, 2, 5, 2, 7}, 2, 3);
  along({2053, 3}, 0, 5);
  along({9, 7}, -1, 0);
  along({0, 7}, -1, 2);
  for (size_t rank = 1; probes.deep && rank <= kMaxRank; ++rank) {
    const Dims shape = probes.draw_shape(rank, 20'000);
    const int64_t axis = probes.draw(0, std::ssize(shape) - 1);
    along(shape, axis, probes.draw(1, shape[axis])).label = "drawn";
  }
  probes.add_factor(std::vector<AttributeTexts>{{{"largest", "false"}}});
  probes.add_factor(std::vector<AttributeTexts>{{{"axis", "0"}}});
  if (probes.huge) add("huge", {kHugeLength / 1024 + 1, 1024}, 1);
}

const bool kTopk = add_ranking(
    {
        .name = "topk",
        .inputs = {{"x"}},
        .attributes = {{"k", AttributeKind::kInt},
                       {"axis", AttributeKind::kInt, "-1"},
                       {"largest", AttributeKind::kBool, "true"}},
        .probes = add_probes,
        .size_model = SizeModel{{{.name = "lines", .usual = 9},
                                 {.name = "k", .usual = 5},
                                 {.name = "left_out", .usual = 168, .least = 0}},
                                call_at},
    },
    infer_values);

}  // namespace
}  // namespace optest::reduce
