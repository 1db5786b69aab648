// one_hot: a new last axis, with 1 at each index and 0 elsewhere.

#include <vector>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/boxwise.h"
#include "optest/ops/common/requirements.h"

namespace optest::transform::one_hot {
namespace {

int64_t classes_of(const Signature& signature) {
  return signature.attributes.integer("num_classes");
}

TensorSpec infer(const Signature& signature) {
  if (classes_of(signature) < 1 || classes_of(signature) > INT32_MAX) {
    throw Refusal(Cause::kAttribute, "num_classes={} must be from 1 to 2^31 - 1",
                  classes_of(signature));
  }
  Dims shape = signature.input(0).shape;
  shape.push_back(classes_of(signature));
  return {require_type_among(signature, "dtype",
                             float_types() + integer_types() + DTypes{DType::kBool}),
          shape};
}

std::vector<Noisy> marks(Evaluation& evaluation, const Box& box) {
  const Box rows{{box.starts.begin(), box.starts.end() - 1},
                 {box.shape.begin(), box.shape.end() - 1}};
  std::vector<Noisy> results;
  for (int64_t index : evaluation.call.inputs[0].window(rows).to_integers()) {
    if (index < 0) index += classes_of(evaluation.call.signature);
    for (int64_t i = 0; i < box.shape.back(); ++i) {
      results.emplace_back(box.starts.back() + i == index ? 1 : 0);
    }
  }
  return results;
}

void kernel(const Launch& launch) {
  const Dims& shape = launch.output.shape();
  const npu::Global indices = with_axis(launch.inputs[0], std::ssize(shape) - 1);
  Dims steps(shape.size(), 0);
  steps.back() = 1;
  for_each_tile(launch.device, {shape}, launch.tiling, [&](npu::Lanes& lanes, const Box& box) {
    Box rows = box;
    rows.starts.back() = 0;
    rows.shape.back() = 1;
    const npu::Value index = convert(lanes.load(indices.window(rows)), DType::kInt32);
    const npu::Value local = select(index < 0, index + shape.back(), index) - box.starts.back();
    lanes.store(launch.output.window(box), equal(positions(lanes, box.shape, steps), local) & 1);
  });
}

void add_probes(Probes& probes) {
  const auto add = [&](const char* label, const Dims& shape, int64_t classes,
                       std::optional<Pattern> data = {}) -> Probe& {
    return probes.add(
        {label, {{shape, std::move(data)}}, {{"num_classes", std::to_string(classes)}}});
  };
  add("round", {64}, 256).vary_placement = true;
  add("ragged", {41}, 173).vary_placement = true;
  for (const Dims& shape : std::vector<Dims>{{}, {0}, {1}, {3, 5}, {3, 2, 5}, {kManyRows}}) {
    add("", shape, 7);
  }
  add("", {9}, 1);
  for (const int64_t length : probes.lengths()) add("", {3}, length);
  add("ends", {5}, kLongLength, Pattern::cycle({0, kLongLength - 1, 65536}));
  add("negative", {9}, 173, Pattern::cycle({-1, -173, 5}));
  probes.add_factor(std::vector<AttributeTexts>{
      {{"dtype", "float16"}}, {{"dtype", "int32"}}, {{"dtype", "bool"}}});
}

const bool kOneHot = register_built_in({
    .name = "one_hot",
    .family = "transform",
    .inputs = {{.name = "indices",
                .role = Role::kIndex,
                .derive =
                    [](const Call& call, const Tensor& input) {
                      bring_into_range(input, -classes_of(call.signature),
                                       classes_of(call.signature));
                    }}},
    .attributes = {{"num_classes", AttributeKind::kInt}, {"dtype", AttributeKind::kDType, "int64"}},
    .dtypes = {DType::kInt64, DType::kInt32},
    .infer = infer,
    .reference =
        [](const Call& call, const Contract& contract) {
          return elementwise_reference(call, contract, marks);
        },
    .rule = [](const Signature&) { return Rule::exact(); },
    .kernel = kernel,
    .check_values =
        [](const Call& call) {
          require_in_range(call, 0, -classes_of(call.signature), classes_of(call.signature));
        },
    .usual_data = [](const Signature& signature,
                     size_t) { return indices_below(classes_of(signature)); },
    .probes = add_probes,
});

}  // namespace
}  // namespace optest::transform::one_hot
