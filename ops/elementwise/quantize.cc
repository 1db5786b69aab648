// quantize and dequantize with given scales, as ONNX's QuantizeLinear and DequantizeLinear.

#include <algorithm>
#include <cmath>
#include <vector>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/common/scale_blocks.h"
#include "optest/tensor/rounding.h"

namespace optest::quantize {
namespace {

using enum DType;
using npu::Value;

enum : uint8_t { kX, kScale, kZeroPoint };

DTypes code_types() {
  return DTypes{kInt8, kUInt8, kInt16, kUInt16, kInt4, kUInt4, kFloat4E2M1Fn, kHiFloat8} +
         float8_types();
}

ScaleBlocks blocks_of(const Signature& signature) {
  require_not_negative(signature, "block_size");
  const Dims& x = signature.input(kX).shape;
  const Dims& scale = signature.input(kScale).shape;
  const int64_t block_size = signature.attributes.integer("block_size");
  require_shape(signature, kZeroPoint, scale);
  ScaleBlocks blocks = ScaleBlocks::one_for(x);
  if (block_size == 0 && scale.size() <= 1 && element_count(scale) == 1) return blocks;

  const int64_t axis = normalise_axis(signature.attributes.integer("axis"), x.size());
  if (block_size > 0) blocks = {x, Dims(x.size(), 1)};
  blocks.lengths[axis] = std::max<int64_t>(block_size, 1);
  blocks.counts[axis] = ceil_div(x[axis], blocks.lengths[axis]);
  if (block_size > 0 && scale != blocks.counts) {
    throw Refusal(Cause::kShape, "scale has the shape {}, but blocks of {} along axis {} need {}",
                  shape_text(scale), block_size, axis, shape_text(blocks.counts));
  }
  if (block_size == 0 && scale != Dims{x[axis]}) {
    throw Refusal(Cause::kShape,
                  "scale has the shape {}. Without block_size it is one number, or one for each of "
                  "the {} positions of axis {}",
                  shape_text(scale), x[axis], axis);
  }
  return blocks;
}

struct Operands {
  Operands(Evaluation& evaluation, const Box& box) : x(evaluation.read(kX, box)) {
    const ScaleBlocks blocks = blocks_of(evaluation.call.signature);
    scale = blocks.read(evaluation, evaluation.call.inputs[kScale], box, 1);
    zero = blocks.read(evaluation, evaluation.call.inputs[kZeroPoint], box, 0);
  }

  std::vector<double> x;
  std::vector<double> scale;
  std::vector<double> zero;
};

// The tie is broken before an integer zero point is added.
double code_of(DType to, double quotient, double zero) {
  if (is_float(to)) return round_saturating(to, zero == 0 ? quotient : quotient + zero);
  if (std::isnan(quotient)) return 0;
  return std::clamp(std::nearbyint(quotient) + zero, static_cast<double>(integer_min(to)),
                    greatest_of(to));
}

std::vector<Noisy> codes(Evaluation& evaluation, const Box& box) {
  const DType to = evaluation.call.output().dtype;
  const Operands in(evaluation, box);
  std::vector<Noisy> results(in.x.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const double quotient = in.x[i] / in.scale[i];
    results[i] = code_of(to, quotient, in.zero[i]);
    if (evaluation.mode == Evaluation::Mode::kQuick) continue;
    if (std::isnan(quotient) && (!is_float(to) || to == kFloat4E2M1Fn)) evaluation.leave_unjudged();
    evaluation.kept(1 / in.scale[i]);
    // Dividing by a power of two is exact. Otherwise a reciprocal and a product may tip a tie.
    int exponent = 0;
    const bool exact = std::abs(std::frexp(in.scale[i], &exponent)) == 0.5;
    const double noise = exact ? 0 : (evaluation.math.reciprocal(in.scale[i]) * in.x[i]).noise;
    for (const double tipped : {quotient - noise, quotient + noise}) {
      if (std::isfinite(tipped)) evaluation.admit(code_of(to, tipped, in.zero[i]));
    }
  }
  return results;
}

std::vector<Noisy> values(Evaluation& evaluation, const Box& box) {
  const Operands in(evaluation, box);
  std::vector<Noisy> results(in.x.size());
  for (size_t i = 0; i < results.size(); ++i) {
    // Only an int32 code, or a zero point that is a fraction, may lose bits before the product.
    const auto held = [](double x) { return Noisy(x, std::abs(x - static_cast<float>(x))); };
    const Noisy code = held(in.x[i] - in.zero[i]);
    results[i] =
        Noisy(code.value, code.noise + held(in.x[i]).noise + held(in.zero[i]).noise) * in.scale[i];
  }
  return results;
}

void kernel(const Launch& launch, bool quantizes) {
  const DType to = launch.output.dtype();
  for_each_scaled_tile(
      launch.device, launch.tiling, blocks_of(launch.signature), {launch.inputs[kX], launch.output},
      {launch.inputs[kScale], launch.inputs[kZeroPoint]}, [&](const ScaledTile& tile) {
        const bool shifts = launch.signature.has_input(kZeroPoint);
        Value y = convert(tile.lanes.load(tile.elements[0]), kFloat32);
        if (quantizes) {
          y = y / tile.entry(0);
          if (shifts) y = (is_float(to) ? y : rint(y)) + tile.entry(1);
        } else {
          y = (shifts ? y - tile.entry(1) : y) * tile.entry(0);
        }
        tile.lanes.store(tile.elements[1], y, {.saturate = quantizes});
      });
}

// Every way of laying scales over x, with and without a zero point.
void add_probes(Probes& probes) {
  const bool quantizes = probes.op.has_attribute("to");
  const auto add = [&](const char* label, const Dims& x, const Dims& scale,
                       AttributeTexts attributes = {}, DType to = kInt8) -> Probe& {
    Probe probe{label, {{x}, {scale}, {scale}}, std::move(attributes)};
    if (quantizes) {
      probe.attributes["to"] = name_of(to);
      probe.inputs[kZeroPoint].dtype = to;
    }
    if (is_float(quantizes ? to : probes.dtype)) probe.inputs[kZeroPoint] = {};
    return probes.add(std::move(probe));
  };
  for (const Dims& x : {kRoundShape, kRaggedShape}) {
    add("per_tensor", x, {}).vary_placement = true;
    add("per_axis", x, {x[1]}).vary_placement = true;
    add("per_axis", x, {x[0]}, {{"axis", "0"}});
    for (const int64_t length : {1, 7, 32, 128}) {
      const std::string size = std::to_string(length);
      add("blocks", x, {x[0], ceil_div(x[1], length)}, {{"block_size", size}}).vary_placement =
          length == 32;
      add("blocks", x, {ceil_div(x[0], length), x[1]}, {{"block_size", size}, {"axis", "0"}});
    }
  }
  for (const Dims& x : probes.any_shapes()) add("", x, {});
  add("per_axis", {3, 5, 7, 2}, {5});
  add("per_axis", {3, 5, 7}, {7}, {{"axis", "-1"}});
  add("blocks", {3, 41, 7}, {3, 3, 7}, {{"block_size", "16"}});
  add("scales", kRaggedShape, {173}).inputs[kScale].data = Pattern::log_uniform(0x1p-14, 64);
  add_absence_factors(probes);
  if (!quantizes) {
    add("every_code", {257, 256}, {256}).inputs[kX].data = Pattern::every();
    probes.add_factor(Factor{[](Probe& probe) { probe.inputs[kScale].dtype = kFloat16; },
                             [](Probe& probe) { probe.inputs[kScale].dtype = kBFloat16; }});
    return;
  }
  add_type_factor(probes, {kScale}, probes.dtype);
  for (const DType to : code_types()) {
    add("ragged", kRaggedShape, {173}, {}, to);
    add("saturating", kRaggedShape, {173}, {}, to).inputs[kX].data =
        Pattern::spread(0x1p-20, 0x1p15);
    Probe& ties = add("midpoints", {9, 173}, {173}, {}, to);
    ties.inputs[kX].data = Pattern::arange(-194.5, 0.25);
    ties.inputs[kScale].data = Pattern::constant(0.5);
  }
  for (const auto& [label, value] : special_floats(probes.dtype)) {
    for (const DType to : {kInt8, kFloat8E4M3Fn}) {
      add(label.c_str(), kRaggedShape, {}, {}, to).inputs[kX].data =
          Pattern::normal(0, 1).with(at_the_ends(value));
    }
  }
}

Pattern usual_data(const Signature& signature, size_t input) {
  const DType dtype = signature.input(input).dtype;
  if (input == kScale) return Pattern::log_uniform(0.01, 0.05);
  if (input == kX) return Pattern::ordinary(dtype);
  if (is_float(dtype)) return Pattern::constant(0);
  return is_signed(dtype) ? Pattern::uniform(-4, 5) : Pattern::uniform(3, 12);
}

const Parameter kScaleInput{.name = "scale", .dtypes = float_types(), .role = Role::kScale};
const AttributeSpec kAxis{"axis", AttributeKind::kInt, "1"};
const AttributeSpec kBlockLength{"block_size", AttributeKind::kInt, "0"};

const bool kQuantize = register_built_in({
    .name = "quantize",
    .family = "elementwise",
    .inputs = {{"x"},
               kScaleInput,
               {.name = "zero_point", .dtypes = code_types() + DTypes{kInt32}, .optional = true}},
    .attributes = {{"to", AttributeKind::kDType}, kAxis, kBlockLength},
    .dtypes = float_types(),
    .infer =
        [](const Signature& signature) {
          blocks_of(signature);
          return TensorSpec{require_type_among(signature, "to", code_types()),
                            signature.input(kX).shape};
        },
    .reference =
        [](const Call& call, const Contract& contract) {
          return elementwise_reference(call, contract, codes);
        },
    .rule = [](const Signature&) { return Rule{.may_flush = false}; },
    .kernel = [](const Launch& launch) { kernel(launch, true); },
    .usual_data = usual_data,
    .probes = add_probes,
});

const bool kDequantize = register_built_in({
    .name = "dequantize",
    .family = "elementwise",
    .inputs = {{"x"},
               kScaleInput,
               {.name = "zero_point",
                .dtypes = code_types() + DTypes{kInt32, kFloat32},
                .usually_data_type = true,
                .optional = true}},
    .attributes = {kAxis, kBlockLength},
    .dtypes = code_types() + DTypes{kInt32},
    .infer =
        [](const Signature& signature) {
          blocks_of(signature);
          return TensorSpec{signature.input(kScale).dtype, signature.input(kX).shape};
        },
    .reference =
        [](const Call& call, const Contract& contract) {
          return elementwise_reference(call, contract, values);
        },
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = [](const Launch& launch) { kernel(launch, false); },
    .usual_data = usual_data,
    .probes = add_probes,
});

}  // namespace
}  // namespace optest::quantize
