// cross_entropy: for each row of logits, the negative log-likelihood of its target class.

#include <cmath>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/reduce/exponentials.h"
#include "optest/ops/reduce/line_data.h"

namespace optest::reduce::cross_entropy {
namespace {

enum : uint8_t { kLogits, kTargets };

TensorSpec infer(const Signature& signature) {
  require_last_axis(signature);
  TensorSpec losses = signature.input(kLogits);
  losses.shape.pop_back();
  require_shape(signature, kTargets, losses.shape);
  if (const double smoothing = signature.attributes.real("label_smoothing");
      std::isnan(smoothing) || smoothing < 0 || smoothing > 1) {
    throw Refusal(Cause::kAttribute, "label_smoothing={} must be from 0 to 1", smoothing);
  }
  return losses;
}

bool is_valid_target(const Call& call, int64_t target) {
  return (target >= 0 && target < call.signature.input(kLogits).shape.back()) ||
         target == call.attributes().integer("ignore_index");
}

void require_valid_targets(const Call& call) {
  for (const int64_t target : call.inputs[kTargets].to_integers()) {
    if (is_valid_target(call, target)) continue;
    throw Refusal(Cause::kIndex, "target {} is neither one of the {} classes nor ignore_index",
                  target, call.inputs[kLogits].shape().back());
  }
}

void make_targets_valid(const Call& call, const Tensor& input) {
  std::vector<int64_t> targets = input.to_integers();
  for (int64_t& target : targets) {
    if (!is_valid_target(call, target)) target = call.signature.input(kLogits).shape.back() - 1;
  }
  input.write(0, std::span<const int64_t>(targets));
}

std::vector<Noisy> loss(Evaluation& evaluation, const Box& row) {
  const Call& call = evaluation.call;
  const int64_t target = call.inputs[kTargets].window(row).to_integers()[0];
  if (target == call.attributes().integer("ignore_index")) return {0};
  const std::vector<double> x = evaluation.read(at_index(call.inputs[kLogits], row.starts));
  const Exponentials softmax(evaluation, x);
  const Noisy logarithm = through_offset(evaluation.math.log(softmax.total), softmax.top);
  const Noisy plain = evaluation.kept(softmax.top - Noisy(x[target])) + logarithm;
  const double smoothing = call.attributes().real("label_smoothing");
  if (smoothing == 0) return {plain};
  // Kernels sum the losses of all classes, or the logits.
  Evaluation::Sum losses(evaluation);
  Evaluation::Sum logits(evaluation);
  for (const double logit : x) {
    losses.add(softmax.top - Noisy(logit) + logarithm);
    logits.add(logit);
  }
  const Noisy uniform = either(mean(losses.total(), std::ssize(x)),
                               softmax.top - mean(logits.total(), std::ssize(x)) + logarithm);
  return {plain * (1 - as_float32(smoothing)) + uniform * as_float32(smoothing)};
}

void kernel(const Launch& launch) {
  const auto last = static_cast<int64_t>(launch.output.rank());
  const double smoothing = launch.attributes().real("label_smoothing");
  using Chunk = LineTiles::Chunk;
  const auto losses = [&](LineTiles& lines) {
    const Value target =
        convert(lines.load_per_line(with_axis(launch.inputs[kTargets], last)), DType::kInt64);
    const Value top = lines.fold(Op::kMax);
    const Value logarithm = ln(sum_of_exponentials(lines, top));
    const Value picked = lines.fold(Op::kAdd, [&](const Chunk& chunk) {
      const Value local = convert(target - chunk.first, DType::kInt32);
      return select(equal(positions_along(chunk.x, lines.axis()), local), chunk.x, 0);
    });
    Value loss = top - picked + logarithm;
    if (smoothing > 0) {
      const Value distances =
          lines.fold(Op::kAdd, [&](const Chunk& chunk) { return top - chunk.x; });
      loss = loss * (1 - smoothing) + (distances / lines.length() + logarithm) * smoothing;
    }
    lines.store(select(equal(target, lines.attributes().integer("ignore_index")), 0, loss));
  };
  launch_lines(launch, {last}, true, losses, std::nullopt);
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  probes.add_sized("round", {{"rows", 64}, {"classes", 256}}).vary_placement = true;
  for (const int64_t classes : {32000, 151936}) {
    probes.add_sized("vocabulary", {{"rows", 3}, {"classes", classes}});
  }
  for (const int64_t classes : {171, 1025}) {
    const Sizes sizes = {{"classes", classes}};
    for (const auto& [label, pattern, crossed] : line_data(probes.dtype, classes, false)) {
      if (crossed || classes == 171) add_with_data(probes, label, sizes, {pattern});
    }
    add_with_data(probes, "ignored", sizes, {{}, Pattern::cycle({0, -100, classes - 1})});
    add_with_data(probes, "confident", sizes,
                  {Pattern::normal(0, 1).with({{15, {7}}}), Pattern::constant(7)});
  }
  add_with_data(probes, "ignored", {{"classes", 7}}, {{}, Pattern::cycle({0, 5, 1})})
      .attributes["ignore_index"] = "0";
  probes.add_sized("").attributes["label_smoothing"] = "0.1";
  probes.add({"", {{Dims{3, 5, 7}}, {Dims{3, 5}}}});
  probes.add({"", {{Dims{0, 7}}, {Dims{0}}}});
  probes.add_factor(std::vector<AttributeTexts>{{{"label_smoothing", "0.1"}}});
  add_type_factor(probes, {kTargets}, DType::kInt32);
}

const bool kCrossEntropy = register_built_in({
    .name = "cross_entropy",
    .family = "reduce",
    .inputs = {{"logits"}, index_parameter("targets", make_targets_valid)},
    .attributes = {{"ignore_index", AttributeKind::kInt, "-100"},
                   {"label_smoothing", AttributeKind::kFloat, "0"}},
    .dtypes = float_types(),
    .infer = infer,
    .reference =
        [](const Call& call, const Contract& contract) {
          return linewise_reference(call, contract, loss, Dims(call.output().rank(), 1),
                                    call.inputs[kLogits].shape().back());
        },
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .check_values = require_valid_targets,
    .usual_data =
        [](const Signature& signature, size_t input) {
          return input == kLogits ? Pattern::normal(0, 2)
                                  : indices_below(signature.input(kLogits).shape.back());
        },
    .work =
        [](const Signature& signature) {
          return Work::touching_all(signature,
                                    static_cast<double>(signature.input(kLogits).size()));
        },
    .probes = add_probes,
    .size_model = SizeModel{{{.name = "rows", .usual = 9}, {.name = "classes", .usual = 173}},
                            [](const Sizes& sizes, const AttributeTexts&) {
                              return SizedCall{
                                  {{sizes.at("rows"), sizes.at("classes")}, {sizes.at("rows")}}};
                            }},
});

}  // namespace
}  // namespace optest::reduce::cross_entropy
