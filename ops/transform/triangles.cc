// tril and triu: each matrix with zeros on one side of a diagonal.

#include <algorithm>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"

namespace optest::transform::triangles {
namespace {

TensorSpec infer(const Signature& signature) {
  if (signature.input(0).rank() >= 2) return signature.input(0);
  throw Refusal(Cause::kShape, "{} needs a rank of 2 or more", signature.op->name);
}

// The least value of column - row that is on the upper side.
int64_t first_above(const Signature& signature, bool upper) {
  const Dims& shape = signature.input(0).shape;
  const int64_t diagonal = std::clamp(signature.attributes.integer("diagonal"),
                                      -shape[shape.size() - 2] - 1, shape.back());
  return upper ? diagonal : diagonal + 1;
}

Reference reference(bool upper, const Call& call, const Contract& /*contract*/) {
  const Dims& shape = call.output().shape;
  const Tensor zeros = Tensor::from(call.output().dtype, {}, {0}).broadcast_to(shape);
  const int64_t border = first_above(call.signature, upper);
  return flat_reference(
      shape, [&, upper, zeros, border](int64_t at, int64_t end, ReferenceSink& sink) {
        const int64_t columns = shape.back();
        while (at < end) {
          const int64_t column = at % columns;
          const int64_t split = std::min(at / columns % shape[shape.size() - 2] + border, columns);
          const bool above = column >= split;
          const int64_t count = std::min((above ? columns : split) - column, end - at);
          expect_copy(sink, at, above == upper ? call.inputs[0] : zeros, at, count);
          at += count;
        }
      });
}

void kernel(bool upper, const Launch& launch) {
  const size_t rank = launch.output.rank();
  Dims steps(rank, 0);
  steps[rank - 2] = -1;
  steps[rank - 1] = 1;
  const int64_t border = first_above(launch.signature, upper);
  for_each_tile(launch.device, {launch.output.shape()}, launch.tiling,
                [&](npu::Lanes& lanes, const Box& box) {
                  const int64_t local = std::clamp<int64_t>(
                      border + box.starts[rank - 2] - box.starts[rank - 1], INT32_MIN, INT32_MAX);
                  const npu::Value above = positions(lanes, box.shape, steps) >= local;
                  const npu::Value x = lanes.load_unconverted(launch.inputs[0].window(box));
                  lanes.store(launch.output.window(box),
                              upper ? select(above, x, 0) : select(above, 0, x));
                });
}

void add_probes(Probes& probes) {
  probes.add({"round", {{kRoundShape}}}).vary_placement = true;
  probes.add({"ragged", {{kRaggedShape}}}).vary_placement = true;
  for (const Dims& shape : probes.any_shapes()) probes.add({"", {{shape}}});
  std::vector<AttributeTexts> diagonals;
  for (const char* diagonal : {"1", "-1", "40", "-41", "172", "5000000000"}) {
    probes.add(
        {"", {{Dims{2, 41, 173}}}, diagonals.emplace_back(AttributeTexts{{"diagonal", diagonal}})});
  }
  // A kernel that multiplies by a mask spreads NaN.
  if (is_float(probes.dtype)) probes.add({"special", {{kRaggedShape, Pattern::special()}}});
  diagonals.resize(2);
  probes.add_factor(diagonals);
}

bool add_triangle(const char* name, bool upper) {
  return register_built_in({
      .name = name,
      .family = "transform",
      .inputs = {{"x"}},
      .attributes = {{"diagonal", AttributeKind::kInt, "0"}},
      .dtypes = all_types(),
      .infer = infer,
      .reference = std::bind_front(reference, upper),
      .rule = [](const Signature&) { return Rule::moved(); },
      .kernel = std::bind_front(kernel, upper),
      .work = [](const Signature& signature) { return Work::touching_all(signature, 0); },
      .may_run_in_place = true,
      .probes = add_probes,
      .traits = {.moves_data = true},
  });
}

const bool kTril = add_triangle("tril", false);
const bool kTriu = add_triangle("triu", true);

}  // namespace
}  // namespace optest::transform::triangles
