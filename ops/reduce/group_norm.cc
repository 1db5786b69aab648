// group_norm: layer_norm over each group of channels, with a weight and a bias for each channel.

#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/reduce/formula.h"
#include "optest/ops/reduce/standardiser.h"

namespace optest::reduce::group_norm {
namespace {

enum : uint8_t { kX, kWeight, kBias };

int64_t channels_per_group(const Signature& signature) {
  return signature.input(kX).shape[1] / signature.attributes.integer("groups");
}

TensorSpec infer(const Signature& signature) {
  const Dims& x = signature.input(kX).shape;
  if (x.size() < 2 || element_count({x.begin() + 1, x.end()}) == 0) {
    throw Refusal(Cause::kShape, "x has the shape {}, and must be [N, C, ...], with only N empty",
                  shape_text(x));
  }
  if (const int64_t groups = signature.attributes.integer("groups");
      groups < 1 || x[1] % groups != 0) {
    throw Refusal(Cause::kAttribute, "groups={} does not divide the {} channels", groups, x[1]);
  }
  require_shape(signature, kWeight, {x[1]});
  require_shape(signature, kBias, {x[1]});
  require_not_negative(signature, "eps");
  return signature.input(kX);
}

// Kernels may store the value before the weight, and before the bias, in 16 bits.
std::vector<Noisy> normalised(Evaluation& evaluation, const Box& group) {
  const Call& call = evaluation.call;
  const Standardiser standardise(evaluation, call.inputs[kX].window(group), true);
  const std::vector<double> x = evaluation.read(kX, group);
  std::vector<Noisy> y(x.size());
  std::ranges::transform(x, y.begin(), standardise);
  const size_t per_channel = x.size() / group.shape[1];
  for (const size_t input : {kWeight, kBias}) {
    if (!call.inputs[input].present()) continue;
    const std::vector<double> entries =
        evaluation.read(input, {{group.starts[1]}, {group.shape[1]}});
    for (size_t i = 0; i < y.size(); ++i) {
      const Noisy before = evaluation.may_round(y[i]);
      const double entry = entries[i / per_channel];
      y[i] = input == kWeight ? before * entry : before + entry;
    }
  }
  return y;
}

Reference reference(const Call& call, const Contract& contract) {
  Dims group = call.output().shape;
  group[0] = 1;
  group[1] = channels_per_group(call.signature);
  return linewise_reference(call, contract, normalised, group);
}

void kernel(const Launch& launch) {
  const Dims& shape = launch.output.shape();
  const BlockRun groups = block_runs(1, shape[1], channels_per_group(launch.signature)).front();
  std::vector<npu::Global> inputs = launch.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].present()) {
      inputs[i] = groups.elements(i == kX ? inputs[i] : along_axis(inputs[i], 1, shape));
    }
  }
  const npu::Tiling tiling = groups.tiling(launch.tiling, shape);
  const Launch stage{launch.device, launch.signature, inputs, groups.elements(launch.output),
                     tiling};
  Dims axes = identity_permutation(shape.size() + 1);
  axes.erase(axes.begin(), axes.begin() + 2);
  using Chunk = LineTiles::Chunk;
  const auto normalise = [&](LineTiles& lines) {
    const Value mean = lines.fold(Op::kAdd) / lines.length();
    const Value squares = lines.fold(Op::kAdd, [&](const Chunk& chunk) {
      const Value distance = chunk.x - mean;
      return distance * distance;
    });
    const Value scale = 1 / sqrt(squares / lines.length() + lines.attributes().real("eps"));
    lines.store_each([&](const Chunk& chunk) {
      Value y = (chunk.x - mean) * scale;
      if (inputs[kWeight].present()) y = y * lines.beside(kWeight, chunk);
      if (inputs[kBias].present()) y = y + lines.beside(kBias, chunk);
      return y;
    });
  };
  launch_lines(stage, axes, false, normalise, std::nullopt);
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  const int64_t channels = sizes.at("groups") * sizes.at("channels_per_group");
  return {{{sizes.at("batch"), channels, sizes.at("height"), sizes.at("width")},
           {channels},
           {channels}},
          {{"groups", std::to_string(sizes.at("groups"))}}};
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  const Sizes round = {{"groups", 32}, {"channels_per_group", 4}, {"height", 16}, {"width", 16}};
  probes.add_sized("round", round).vary_placement = true;
  const Sizes long_groups = {{"batch", 1}, {"groups", 2}, {"height", 129}, {"width", 127}};
  for (const Sizes& sizes : {Sizes{}, long_groups}) {
    add_with_data(probes, "offset", sizes, {Pattern::normal(100, 1)});
    add_with_data(probes, "large", sizes, {Pattern::normal(0, 300)});
    add_with_data(probes, "small", sizes, {Pattern::normal(0, 0.002)});
    add_with_data(probes, "constant", sizes, {Pattern::constant(0)});
  }
  probe_special_values(probes, kX);
  for (const Dims& x : std::vector<Dims>{{9, 6}, {3, 6, 41}, {2, 6, 3, 5, 7}, {0, 6, 5}}) {
    probes.add({"", {{x}, {Dims{6}}, {Dims{6}}}, {{"groups", "2"}}});
  }
  add_absence_factors(probes);
  probes.add_factor(std::vector<AttributeTexts>{{{"eps", "0.1"}}, {{"eps", "1e-12"}}});
}

const bool kGroupNorm = register_built_in({
    .name = "group_norm",
    .family = "reduce",
    .inputs = {{"x"}, {.name = "weight", .optional = true}, {.name = "bias", .optional = true}},
    .attributes = {{"groups", AttributeKind::kInt}, {"eps", AttributeKind::kFloat, "1e-5"}},
    .dtypes = float_types(),
    .infer = infer,
    .reference = reference,
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .may_run_in_place = true,
    .probes = add_probes,
    .size_model = SizeModel{{{.name = "batch", .usual = 2, .most = 257},
                             {.name = "groups", .usual = 3, .most = 257},
                             {.name = "channels_per_group", .usual = 5, .most = 257},
                             {.name = "height", .usual = 7, .most = 257},
                             {.name = "width", .usual = 11, .most = 1025}},
                            call_at},
});

}  // namespace
}  // namespace optest::reduce::group_norm
