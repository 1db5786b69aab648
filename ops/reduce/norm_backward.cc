// The gradients of rms_norm and layer_norm. The statistics are computed afresh from x.

#include <cmath>
#include <optional>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/reduce/formula.h"
#include "optest/ops/reduce/standardiser.h"

namespace optest::reduce::norm_backward {
namespace {

using Chunk = LineTiles::Chunk;
using npu::Global;

enum Input : uint8_t { kGrad, kX, kWeight };
enum Result : uint8_t { kDx, kDweight, kDbias };

// Only layer_norm takes off the mean, and only it has a bias.
bool is_centred(const Signature& signature) { return signature.op->output_count() > kDbias; }

TensorSpec infer_dx(const Signature& signature) {
  require_shape(signature, kWeight, {require_last_axis(signature)});
  require_shape(signature, kX, signature.input(kGrad).shape);
  require_not_negative(signature, "eps");
  return signature.input(kGrad);
}

struct Row {
  Row(Evaluation& evaluation, const Box& box)
      : standardise(evaluation, evaluation.call.inputs[kX].window(box),
                    is_centred(evaluation.call.signature)),
        grad(evaluation.read(kGrad, box)) {
    for (const double x : evaluation.read(kX, box)) unit.push_back(standardise(x));
  }

  Standardiser standardise;
  std::vector<double> grad;
  std::vector<Noisy> unit;  // the normalised values
};

std::vector<Noisy> input_gradient(Evaluation& evaluation, const Box& box) {
  const Row row(evaluation, box);
  const std::vector<double> weight = evaluation.read(evaluation.call.inputs[kWeight]);
  std::vector<Noisy> dx(weight.size());
  Evaluation::Sum plain(evaluation);
  Evaluation::Sum along_unit(evaluation);
  for (size_t i = 0; i < dx.size(); ++i) {
    dx[i] = Noisy(row.grad[i]) * weight[i];
    plain.add(dx[i]);
    along_unit.add(dx[i] * row.unit[i]);
  }
  const Noisy shift =
      is_centred(evaluation.call.signature) ? mean(plain.total(), std::ssize(dx)) : 0;
  const Noisy slope = mean(along_unit.total(), std::ssize(dx));
  // Kernels expand the formula in many ways, and these differ in which infinities meet.
  if (!std::isfinite(slope.value) &&
      std::ranges::none_of(dx, [](Noisy g) { return std::isnan(g.value); }) &&
      !std::isnan(row.standardise.scale.value)) {
    evaluation.leave_unjudged();
  }
  for (size_t i = 0; i < dx.size(); ++i) {
    dx[i] = (dx[i] - shift - row.unit[i] * slope) * row.standardise.scale;
  }
  return dx;
}

std::vector<Noisy> parameter_gradient(Evaluation& evaluation, const Box& all) {
  const Dims& shape = evaluation.call.inputs[kX].shape();
  const BoxGrid rows(Box::whole(shape), row_extents(shape));
  std::vector<Evaluation::Sum> sums(all.shape[0], Evaluation::Sum(evaluation));
  for (int64_t r = 0; r < rows.size(); ++r) {
    if (evaluation.call.signature.output_index == kDbias) {
      const std::vector<double> grad = evaluation.read(kGrad, rows[r]);
      for (size_t i = 0; i < sums.size(); ++i) sums[i].add(grad[i]);
      continue;
    }
    const Row row(evaluation, rows[r]);
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i].add(row.unit[i] * row.grad[i]);
      // Rounding decides the sign of such a product, or whether it is NaN.
      if (std::isinf(row.grad[i]) && std::abs(row.unit[i].value) <= row.unit[i].noise) {
        evaluation.leave_unjudged();
      }
    }
  }
  std::vector<Noisy> totals(sums.size());
  std::ranges::transform(sums, totals.begin(), &Evaluation::Sum::total);
  return totals;
}

Reference reference(const Call& call, const Contract& contract) {
  return linewise_reference(
      call, contract, call.signature.output_index == kDx ? input_gradient : parameter_gradient,
      row_extents(call.output().shape));
}

// The first launch goes along the rows, and leaves each one's mean and scale for the second.
void launch_input_gradient(const Launch& launch, const Global& means, const Global& scales) {
  const bool centred = is_centred(launch.signature);
  const auto gradients = [&](LineTiles& lines) {
    const auto average = [&](const LineTiles::Map& map) {
      return lines.fold(Op::kAdd, map) / lines.length();
    };
    const auto weighted = [&](const Chunk& chunk) {
      const std::optional<Value> weight = lines.input(kWeight, chunk);
      const Value grad = lines.beside(1, chunk);
      return weight ? grad * *weight : grad;
    };
    std::optional<Value> mean;
    if (centred) mean = average({});
    const auto distance = [&](const Chunk& chunk) { return mean ? chunk.x - *mean : chunk.x; };
    const Value variance = average([&](const Chunk& chunk) {
      const Value d = distance(chunk);
      return d * d;
    });
    const Value scale = 1 / sqrt(variance + lines.attributes().real("eps"));
    lines.store_per_line(means, mean ? *mean : constant_like(scale, 0));
    lines.store_per_line(scales, scale);
    const Value slope =
        average([&](const Chunk& chunk) { return weighted(chunk) * (distance(chunk) * scale); });
    const Value shift = centred ? average(weighted) : constant_like(scale, 0);
    lines.store_each([&](const Chunk& chunk) {
      return (weighted(chunk) - shift - distance(chunk) * scale * slope) * scale;
    });
  };
  const std::vector<Global>& in = launch.inputs;
  launch_lines(stage_of(launch, {in[kX], in[kGrad], in[kWeight]}, launch.output),
               {std::ssize(means.shape()) - 1}, false, gradients, std::nullopt);
}

void kernel(const Launch& launch) {
  const Global& grad = launch.inputs[kGrad];
  if (grad.size() == 0) {
    for (size_t i = kDweight; i < launch.outputs.size(); ++i) {
      fill_window(launch.device, launch.outputs[i], 0, without_axes(launch.tiling));
    }
    return;
  }
  Dims per_row = grad.shape();
  per_row.back() = 1;
  const Global means = launch.device.workspace(DType::kFloat32, per_row);
  const Global scales = launch.device.workspace(DType::kFloat32, per_row);
  launch_input_gradient(launch, means, scales);

  const Dims rows = identity_permutation(grad.rank() - 1);
  const auto dweight = [](LineTiles& lines) {
    lines.store(lines.fold(Op::kAdd, [&](const Chunk& chunk) {
      return chunk.x * ((lines.beside(1, chunk) - lines.beside(2, chunk)) * lines.beside(3, chunk));
    }));
  };
  launch_lines(stage_of(launch,
                        {grad, launch.inputs[kX], means.broadcast_to(grad.shape()),
                         scales.broadcast_to(grad.shape())},
                        launch.outputs[kDweight]),
               rows, true, dweight, std::nullopt);
  if (!is_centred(launch.signature)) return;
  launch_lines(
      stage_of(launch, {grad}, launch.outputs[kDbias]), rows, true,
      [](LineTiles& lines) { lines.store(lines.fold(Op::kAdd)); }, Op::kAdd);
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  probes.add_sized("round", {{"rows", 64}, {"width", 256}}).vary_placement = true;
  for (const int64_t width : {768, 4096, 5120}) {
    probes.add_sized("", {{"rows", 3}, {"width", width}});
  }
  const Pattern normal = Pattern::normal(0, 1);
  for (const Sizes& sizes : {Sizes{}, Sizes{{"rows", 1031}, {"width", 19}}}) {
    add_with_data(probes, "offset", sizes, {normal, Pattern::normal(30, 1)});
    add_with_data(probes, "large", sizes, {normal, Pattern::normal(0, 300)});
    add_with_data(probes, "small", sizes, {normal, Pattern::normal(0, 0.002)});
    add_with_data(probes, "zero_rows", sizes, {normal, normal.with({{0, {1, {}}}})});
    // Terms of one sign show the sums that a kernel leaves out, or keeps in 16 bits.
    add_with_data(probes, "one_sign", sizes,
                  {Pattern::normal(1, 0.3), Pattern::normal(1, 1), Pattern::normal(1, 0.1)});
  }
  probe_special_values(probes, kGrad);
  for (const Dims& x : std::vector<Dims>{{173}, {3, 5, 7}, {0, 7}}) {
    probes.add({"", {{x}, {x}, {Dims{x.back()}}}});
  }
  probes.add_factor(std::vector<AttributeTexts>{{{"eps", "0.1"}}, {{"eps", "1e-12"}}});
}

bool add_backward(const char* name, std::initializer_list<const char*> output_names) {
  std::vector<Output> outputs;
  for (const char* output : output_names) {
    outputs.push_back(
        {.name = output,
         .infer = outputs.empty()
                      ? infer_dx
                      : [](const Signature& signature) { return signature.input(kWeight); },
         .reference = reference,
         .rule = [](const Signature&) { return Rule::rounded_once(); }});
  }
  return register_built_in({
      .name = name,
      .family = "reduce",
      .inputs = {{"grad"}, {"x"}, {"weight"}},
      .attributes = {{"eps", AttributeKind::kFloat, "1e-5"}},
      .dtypes = float_types(),
      .kernel = kernel,
      .probes = add_probes,
      .outputs = outputs,
      .size_model =
          SizeModel{{{.name = "rows", .usual = 9, .most = 7680}, {.name = "width", .usual = 173}},
                    [](const Sizes& sizes, const AttributeTexts&) {
                      const Dims x = {sizes.at("rows"), sizes.at("width")};
                      return SizedCall{{x, x, {x[1]}}};
                    }},
  });
}

const bool kRmsNormBackward = add_backward("rms_norm_backward", {"dx", "dweight"});
const bool kLayerNormBackward = add_backward("layer_norm_backward", {"dx", "dweight", "dbias"});

}  // namespace
}  // namespace optest::reduce::norm_backward
