// The gradient of softmax's input, from that of its output y: y (grad - sum(grad y)).

#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/boxwise.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/reduce/evaluate.h"

namespace optest::reduce::softmax_backward {
namespace {

enum : uint8_t { kGrad, kY };

int64_t length_of(const Signature& signature) {
  return element_count(select(signature.input(kGrad).shape, reduced_axes(signature)));
}

TensorSpec infer(const Signature& signature) {
  require_shape(signature, kY, signature.input(kGrad).shape);
  if (length_of(signature) == 0) {
    throw Refusal(Cause::kShape, "softmax_backward has no result for an empty axis");
  }
  return signature.input(kGrad);
}

std::vector<Noisy> gradient(Evaluation& evaluation, const Box& line) {
  const std::vector<double> grad = evaluation.read(kGrad, line);
  const std::vector<double> y = evaluation.read(kY, line);
  Evaluation::Sum sum(evaluation);
  for (size_t i = 0; i < y.size(); ++i) sum.add(Noisy(grad[i]) * y[i]);
  const Noisy dot = sum.total();
  // An infinite sum gives infinity or NaN, depending on which of the two forms a kernel has.
  if (std::isinf(dot.value)) evaluation.leave_unjudged();
  std::vector<Noisy> results(y.size());
  for (size_t i = 0; i < y.size(); ++i) {
    results[i] = either(evaluation.kept(grad[i] - dot) * y[i],
                        evaluation.kept(Noisy(grad[i]) * y[i]) - evaluation.kept(dot * y[i]));
  }
  return results;
}

Reference reference(const Call& call, const Contract& contract) {
  Dims line(call.output().rank(), 1);
  for (const int64_t axis : reduced_axes(call.signature)) line[axis] = call.output().shape[axis];
  return linewise_reference(call, contract, gradient, line);
}

void kernel(const Launch& launch) {
  using Chunk = LineTiles::Chunk;
  const auto gradients = [](LineTiles& lines) {
    const Value dot =
        lines.fold(Op::kAdd, [&](const Chunk& chunk) { return chunk.x * lines.beside(kY, chunk); });
    lines.store_each([&](const Chunk& chunk) { return (chunk.x - dot) * lines.beside(kY, chunk); });
  };
  launch_lines(launch, reduced_axes(launch.signature), false, gradients, std::nullopt);
}

const bool kSoftmaxBackward = register_built_in({
    .name = "softmax_backward",
    .family = "reduce",
    .inputs = {{"grad"}, {"y"}},
    .attributes = {one_axis()},
    .dtypes = float_types(),
    .infer = infer,
    .reference = reference,
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .usual_data =
        [](const Signature& signature, size_t input) {
          // A line of y sums to about 1.
          return input == kGrad
                     ? Pattern::normal(0, 1)
                     : Pattern::uniform(0, 2 / static_cast<double>(length_of(signature)));
        },
    .may_run_in_place = true,
    .probes = [](Probes& probes) { probe_lines(probes, {.inputs_like_x = 2}); },
    .traits = {.reduces = true},
});

}  // namespace
}  // namespace optest::reduce::softmax_backward
