// scaled_matmul: (a a_scale) ((b - b_zero_point) b_scale) + bias, for quantised factors.

#include "optest/ops/matmul/scaled_matmul.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/matmul/matmul.h"
#include "optest/ops/matmul/panel.h"
#include "optest/tensor/rounding.h"

namespace optest::matmul::scaled {
namespace {

using enum DType;

DTypes small_floats() { return float8_types() + DTypes{kHiFloat8, kFloat4E2M1Fn}; }
DTypes small_integers() { return {kInt8, kUInt8, kInt4, kUInt4}; }
bool is_weight_only(DType a) { return bits_of(a) == 16; }

// The length that cuts `extent` into `count` blocks, or 0. Where several do, it is the one that is
// asked for, or that leaves no short block, or a power of two.
int64_t block_length(int64_t extent, int64_t count, int64_t asked) {
  if (count == 1) return std::max<int64_t>(extent, 1);
  if (count == extent) return 1;
  if (count < 1 || count > extent) return 0;
  int64_t length = asked;
  if (asked == 0) {
    length = extent % count == 0
                 ? extent / count
                 : static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(extent, count)));
  }
  return ceil_div(extent, length) == count ? length : 0;
}

TensorSpec infer(const Signature& signature) {
  const Dims& a = require_rank(signature, kA, 2, "[M, K]");
  const Dims& b = require_rank(signature, kB, 2, "[K, N]");
  if (a[1] != b[0]) throw Refusal(Cause::kShape, "a has K = {}, but b has K = {}", a[1], b[0]);
  const DType of_a = signature.input(kA).dtype;
  const DType of_b = signature.input(kB).dtype;
  if (!is_weight_only(of_a) && is_float(of_a) != is_float(of_b)) {
    throw Refusal(Cause::kDType,
                  "a is {} and b is {}: unless a has 16 bits, both are integers or both floats",
                  name_of(of_a), name_of(of_b));
  }
  if (signature.has_input(kBZeroPoint) && signature.input(kBZeroPoint).dtype != of_b) {
    throw Refusal(Cause::kDType, "b_zero_point is {}, and must have b's integer type. b is {}",
                  name_of(signature.input(kBZeroPoint).dtype), name_of(of_b));
  }
  require_not_negative(signature, "block_size");
  for (const Input entries : {kAScale, kBScale, kBZeroPoint}) blocks_of(signature, entries);
  require_shape(signature, kBias, {b[1]});
  return {require_type_among(signature, "out_dtype", float_types()), {a[0], b[1]}};
}

// The part of a factor from `origin` on, with its zero point and scale applied.
MatrixReader dequantised(const Call& call, const Contract& contract, Input factor,
                         const Dims& origin) {
  return [&call, &contract, factor, origin](Box box, std::span<double> values) {
    for (size_t axis = 0; axis < 2; ++axis) box.starts[axis] += origin[axis];
    call.inputs[factor].window(box).read(0, values);
    Evaluation evaluation(call, contract, Evaluation::Mode::kQuick);
    const auto entries = [&](Input input) {
      return blocks_of(call.signature, input).read(evaluation, call.inputs[input], box, 1);
    };
    if (factor == kB && call.inputs[kBZeroPoint].present()) {
      std::ranges::transform(values, entries(kBZeroPoint), values.begin(), std::minus());
    }
    std::ranges::transform(values, entries(factor == kA ? kAScale : kBScale), values.begin(),
                           std::multiplies());
  };
}

Reference reference(const Call& call, const Contract& contract) {
  const BoxGrid panels(Box::whole(call.output().shape), {kPanelRows, kPanelColumns});
  const auto evaluate = [&call, &contract, panels](int64_t part, ReferenceSink& sink) {
    const Box box = panels[part];
    const DType dtype = call.signature.data_type();
    Panel panel{.rows = box.shape[0],
                .columns = box.shape[1],
                .depth = call.inputs[kA].shape()[1],
                .dtype = is_weight_only(dtype) ? dtype : kFloat32,
                .a = dequantised(call, contract, kA, {box.starts[0], 0}),
                .b = dequantised(call, contract, kB, {0, box.starts[1]}),
                .scalings = 4};
    if (call.inputs[kBias].present()) {
      panel.bias = sliced(call.inputs[kBias], 0, box.starts[1], box.shape[1]);
    }
    if (is_weight_only(dtype)) {
      panel.stored_b = [exact = panel.b, dtype](const Box& window, std::span<double> values) {
        exact(window, values);
        for (double& value : values) value = round_to(dtype, static_cast<float>(value));
      };
    }
    sink.enter(Region::of(box));
    expect_panel(panel, call, contract, sink);
  };
  return {panels.size(), evaluate, true};
}

// Scales bring the dequantised values near 1, so that 16-bit results stay in range.
Pattern usual_data(const Signature& signature, size_t input) {
  const DType dtype = signature.input(input).dtype;
  if (input == kAScale || input == kBScale) {
    const DType codes = signature.input(input == kAScale ? kA : kB).dtype;
    const double unit = is_float(codes) ? 1 : 1 / greatest_of(codes);
    return Pattern::log_uniform(unit / 2, 2 * unit);
  }
  return input == kBias ? Pattern::normal(0, 1) : Pattern::ordinary(dtype);
}

struct Scaling {
  const char* label;
  Dims a_block;  // extents; 0 is a whole axis, and none is a scalar
  Dims b_block;
};

Probe& add_scaled(Probes& probes, const Scaling& scaling, const Dims& mkn, DType of_b) {
  const auto counts = [](const Dims& shape, const Dims& block) {
    Dims result;
    for (size_t i = 0; i < block.size(); ++i) {
      result.push_back(block[i] == 0 ? 1 : ceil_div(shape[i], block[i]));
    }
    return result;
  };
  const Dims a = {mkn[0], mkn[1]};
  const Dims b = {mkn[1], mkn[2]};
  const Dims of_weights = counts(b, scaling.b_block);
  const bool weight_only = is_weight_only(probes.dtype);
  Probe probe{scaling.label,
              {{a},
               {b, {}, of_b},
               {counts(a, scaling.a_block)},
               {of_weights},
               {of_weights, {}, of_b},
               {Dims{mkn[2]}}},
              {{"out_dtype", weight_only ? std::string(name_of(probes.dtype)) : "bfloat16"}}};
  if (weight_only) probe.inputs[kAScale] = {};
  if (is_float(of_b)) probe.inputs[kBZeroPoint] = {};
  return probes.add(std::move(probe));
}

void add_probes(Probes& probes) {
  const bool weight_only = is_weight_only(probes.dtype);
  const DType of_b = weight_only ? kInt8 : probes.dtype;
  const Scaling by_channel{"per_channel", {1, 0}, {0, 1}};
  const Scaling by_group{"groups", {1, 32}, {32, 1}};
  const Dims round = {64, 256, 256};
  const Dims ragged = {41, 173, 131};
  for (const Scaling& scaling : {by_channel,
                                 {"per_tensor", {}, {}},
                                 {"blocks", {1, 128}, {128, 128}},
                                 by_group,
                                 {"mixed", {1, 64}, {0, 1}}}) {
    for (const Dims& sizes : {round, ragged}) {
      add_scaled(probes, scaling, sizes, of_b).vary_placement = sizes == ragged;
    }
  }
  for (const Dims& sizes : std::vector<Dims>{{1, 1, 1},
                                             {1, 4096, 64},
                                             {7, 7, 7},
                                             {257, 19, 5},
                                             {5, 19, 1025},
                                             {5, 7680, 7},
                                             {0, 7, 5},
                                             {5, 0, 7}}) {
    add_scaled(probes, by_channel, sizes, of_b);
  }
  for (const int64_t length : probes.lengths()) {
    add_scaled(probes, by_channel, {5, length, 7}, of_b);
  }
  DTypes others =
      is_float(probes.dtype) ? DTypes{kFloat8E4M3Fn, kFloat8E5M2, kFloat4E2M1Fn} : DTypes{};
  if (weight_only || !is_float(probes.dtype)) others = others + DTypes{kUInt8, kInt4, kUInt4};
  for (const DType dtype : others) add_scaled(probes, by_group, round, dtype);
  // A scale that belongs to a neighbour, and sums of one sign, which 16 bits lose.
  add_scaled(probes, by_group, ragged, of_b).inputs[kBScale].data =
      Pattern::log_uniform(0x1p-12, 0x1p-2);
  Probe& one_sign = add_scaled(probes, {"one_sign", {1, 0}, {0, 1}}, {5, 4099, 7}, of_b);
  one_sign.inputs[kA].data = one_sign.inputs[kB].data = Pattern::uniform(1, 4);
  one_sign.inputs[kBZeroPoint] = {};
  if (is_float(probes.dtype) && !weight_only) {
    Probe& microscaled = add_scaled(probes, {"mx", {1, 32}, {32, 1}}, round, of_b);
    microscaled.inputs[kAScale].dtype = microscaled.inputs[kBScale].dtype = kFloat8E8M0Fnu;
  }
  add_absence_factors(probes);
  probes.add_factor(
      std::vector<AttributeTexts>{{{"out_dtype", "float32"}}, {{"out_dtype", "float16"}}});
  if (weight_only) add_type_factor(probes, {kBScale, kBias}, probes.dtype);
}

Parameter scale_parameter(const char* name) {
  return {.name = name,
          .dtypes = float_types() + DTypes{kFloat8E8M0Fnu, kFloat8E4M3Fn},
          .optional = true,
          .role = Role::kScale};
}

const bool kScaledMatmul = register_built_in({
    .name = "scaled_matmul",
    .family = "matmul",
    .inputs = {{"a"},
               {.name = "b", .dtypes = small_integers() + small_floats()},
               scale_parameter("a_scale"),
               scale_parameter("b_scale"),
               {.name = "b_zero_point", .dtypes = small_integers(), .optional = true},
               {.name = "bias", .dtypes = float_types(), .optional = true}},
    .attributes = {{"out_dtype", AttributeKind::kDType}, {"block_size", AttributeKind::kInt, "0"}},
    .dtypes = DTypes{kFloat16, kBFloat16, kInt8} + small_floats(),
    .infer = infer,
    .reference = reference,
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .usual_data = usual_data,
    .work =
        [](const Signature& signature) {
          return cube_work(signature, signature.input(kA).shape[1]);
        },
    .probes = add_probes,
});

}  // namespace

ScaleBlocks blocks_of(const Signature& signature, Input entries) {
  const bool of_a = entries == kAScale;
  const Dims& factor = signature.input(of_a ? kA : kB).shape;
  ScaleBlocks blocks = ScaleBlocks::one_for(factor);
  if (!signature.has_input(entries)) return blocks;
  const Dims& shape = signature.input(entries).shape;
  bool fits = shape.size() <= 2;
  // A list has an entry for each row of a, or for each column of b.
  if (shape.size() == 1) {
    const size_t axis = of_a ? 0 : 1;
    blocks.counts[axis] = shape[0];
    fits = shape[0] == 1 || shape[0] == factor[axis];
  }
  if (shape.size() == 2) blocks.counts = shape;
  for (size_t axis = 0; axis < 2; ++axis) {
    blocks.lengths[axis] =
        block_length(factor[axis], blocks.counts[axis], signature.attributes.integer("block_size"));
    fits = fits && blocks.lengths[axis] > 0;
  }
  if (fits) return blocks;
  throw Refusal(Cause::kShape,
                "{} has the shape {}, which is not one entry for all of {} ({}), for each {}, or "
                "for each block of it",
                signature.op->input_name(entries), shape_text(shape), of_a ? "a" : "b",
                shape_text(factor), of_a ? "row" : "column");
}

}  // namespace optest::matmul::scaled
