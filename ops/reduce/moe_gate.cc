// moe_gate: the k likeliest experts for each token, by the softmax of its logits, and their
// weights.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/reduce/exponentials.h"
#include "optest/ops/reduce/line_data.h"
#include "optest/ops/reduce/ranking_kernel.h"

namespace optest::reduce::moe_gate {
namespace {

enum : uint8_t { kWeights, kExperts };

TensorSpec infer_weights(const Signature& signature) {
  const int64_t experts = require_last_axis(signature);
  TensorSpec weights = signature.input(0);
  const int64_t k = weights.shape.back() = signature.attributes.integer("k");
  if (k < 1 || k > experts) {
    throw Refusal(Cause::kAttribute, "k={} must be from 1 to the number of experts, {}", k,
                  experts);
  }
  return weights;
}

// One token's experts, the best first.
struct Routing {
  Routing(Evaluation& evaluation, const Box& box)
      : logits(evaluation.read(0, row_at(box, evaluation.call.inputs[0].shape()))),
        softmax(evaluation, logits),
        ranking(logits.size()) {
    std::iota(ranking.begin(), ranking.end(), 0);
    if (std::isnan(softmax.top)) return;
    const bool last_wins = evaluation.contract.sort_ties == Ties::kLast;
    std::ranges::sort(ranking, [&](int64_t a, int64_t b) {
      return logits[a] == logits[b] ? (last_wins ? a > b : a < b) : logits[a] > logits[b];
    });
  }

  // Without the error of the denominator, which all experts share.
  Noisy share(int64_t expert) const { return softmax.powers[expert] / softmax.total.value; }

  std::vector<double> logits;
  Exponentials softmax;
  std::vector<int64_t> ranking;
};

std::vector<Noisy> weights(Evaluation& evaluation, const Box& row) {
  const Routing routing(evaluation, row);
  const bool renormalizes = evaluation.call.attributes().flag("renormalize");
  std::vector<Noisy> chosen;
  Evaluation::Sum sum(evaluation);
  for (int64_t rank = 0; rank < row.shape.back(); ++rank) {
    const int64_t expert = routing.ranking[rank];
    sum.add(chosen.emplace_back(
        evaluation.kept(renormalizes ? routing.share(expert) : routing.softmax.powers[expert])));
  }
  const Noisy scale =
      evaluation.math.reciprocal(renormalizes ? sum.total() : routing.softmax.total);
  for (Noisy& weight : chosen) weight = weight * scale;
  return chosen;
}

// Kernels rank float32 probabilities, so experts that rounding can swap are both right, once each.
void admit_rival(Evaluation& evaluation, const Routing& routing, const Box& place) {
  const Tensor named = evaluation.call.result(kExperts);
  if (!named.present()) return;
  const std::vector<int64_t> row = named.window(row_at(place, named.shape())).to_integers();
  const int64_t got = row[place.starts.back()];
  if (got < 0 || got >= std::ssize(routing.logits) || std::ranges::count(row, got) > 1) return;
  const int64_t expected = routing.ranking[place.starts.back()];
  const bool tied = routing.logits[got] == routing.logits[expected];
  if (tied && evaluation.contract.sort_ties != Ties::kAny) return;
  const Noisy a = evaluation.kept(routing.share(got));
  const Noisy b = evaluation.kept(routing.share(expected));
  if (std::abs(a.value - b.value) <= a.noise + b.noise) evaluation.admit(static_cast<double>(got));
}

std::vector<Noisy> experts(Evaluation& evaluation, const Box& box) {
  const Routing routing(evaluation, box);
  if (std::isnan(routing.softmax.total.value)) evaluation.leave_unjudged();
  if (evaluation.mode != Evaluation::Mode::kQuick) admit_rival(evaluation, routing, box);
  std::vector<Noisy> chosen;
  chosen.reserve(box.shape.back());
  for (int64_t i = 0; i < box.shape.back(); ++i) {
    chosen.emplace_back(static_cast<double>(routing.ranking[box.starts.back() + i]));
  }
  return chosen;
}

Reference reference(const Call& call, const Contract& contract) {
  const Dims row = row_extents(call.output().shape);
  const int64_t cost = call.inputs[0].shape().back();
  return call.signature.output_index == kWeights
             ? linewise_reference(call, contract, weights, row, cost)
             : tiled_reference(call, contract, experts, row, cost);
}

// The softmax keeps the order, so the logits are ranked, and only the chosen are normalised.
void kernel(const Launch& launch) {
  const npu::Global& logits = launch.inputs[0];
  if (logits.size() == 0) return;
  const int64_t last = std::ssize(logits.shape()) - 1;
  const npu::Global chosen = launch.device.workspace(logits.dtype(), launch.output.shape());
  rank_lines(launch.device, launch.tiling, logits, chosen, launch.outputs[kExperts], true);

  Dims per_token = logits.shape();
  per_token.back() = 1;
  const npu::Global totals = launch.device.workspace(DType::kFloat32, per_token);
  const npu::Global& counted = launch.attributes().flag("renormalize") ? chosen : logits;
  const npu::Global tops = sliced(chosen, last, 0, 1);
  launch_lines(
      stage_of(launch, {counted}, totals), {last}, true,
      [&](LineTiles& lines) { lines.store(sum_of_exponentials(lines, lines.load_per_line(tops))); },
      std::nullopt);
  const auto normalise = [&](LineTiles& lines) {
    const Value top = lines.load_per_line(tops);
    const Value scale = 1 / lines.load_per_line(totals);
    lines.store_each([&](const LineTiles::Chunk& chunk) { return exp(chunk.x - top) * scale; });
  };
  launch_lines(stage_of(launch, {chosen}, launch.output), {last}, false, normalise, std::nullopt);
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  return {{{sizes.at("tokens"), sizes.at("k") + sizes.at("left_out")}},
          {{"k", std::to_string(sizes.at("k"))}}};
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  for (const auto& [experts, k] : {std::pair(8, 2), {60, 4}, {128, 8}, {160, 6}, {256, 8}}) {
    probes.add_sized("model", {{"tokens", 64}, {"k", k}, {"left_out", experts - k}})
        .vary_placement = experts == 128;
  }
  probes.add_sized("").attributes["renormalize"] = "false";
  for (const auto& [label, pattern, crossed] : line_data(probes.dtype, 61, false)) {
    add_with_data(probes, label, {}, {pattern});
  }
  add_with_data(probes, "ties", {}, {Pattern::mix({0, 1, 2, 3})});
  // Probabilities that 16 bits can't tell apart.
  add_with_data(probes, "close", {{"tokens", 41}}, {Pattern::normal(0, 0.001)});
  probes.add({"", {{Dims{3, 5, 7}}}, {{"k", "2"}}});
  probes.add({"", {{Dims{0, 7}}}, {{"k", "2"}}});
  probes.add_factor(std::vector<AttributeTexts>{{{"renormalize", "false"}}});
}

const bool kMoeGate = register_built_in({
    .name = "moe_gate",
    .family = "reduce",
    .inputs = {{"logits"}},
    .attributes = {{"k", AttributeKind::kInt}, {"renormalize", AttributeKind::kBool, "true"}},
    .dtypes = float_types(),
    .kernel = kernel,
    .work =
        [](const Signature& signature) {
          return Work::touching_all(signature, static_cast<double>(signature.input(0).size()));
        },
    .probes = add_probes,
    .outputs = {{.name = "weights",
                 .infer = infer_weights,
                 .reference = reference,
                 .rule = [](const Signature&) { return Rule::rounded_once(); }},
                {.name = "experts",
                 .infer =
                     [](const Signature& signature) {
                       return TensorSpec{DType::kInt64, infer_weights(signature).shape};
                     },
                 .reference = reference,
                 .rule = [](const Signature&) { return Rule::exact(); }}},
    .size_model = SizeModel{{{.name = "tokens", .usual = 9, .most = 7680},
                             {.name = "k", .usual = 3, .most = 64},
                             {.name = "left_out", .usual = 58, .least = 0, .most = 1025}},
                            call_at},
});

}  // namespace
}  // namespace optest::reduce::moe_gate
