#include "optest/ops/reduce/block_quantizing.h"

#include <cmath>
#include <optional>
#include <vector>

#include "optest/ops/common/axes.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/reduce/line_data.h"
#include "optest/tensor/rounding.h"

namespace optest::reduce::quantizing {
namespace {

using npu::Value;

// Midpoints between codes, of both signs, in rows whose scale is exactly 1.
Pattern midpoints(DType to) {
  const double greatest = greatest_of(to);
  std::vector<Number> points;
  for (const double near : {0.0, 1.0, 2.0, 3.0, 4.0, greatest / 2, greatest * 0.75}) {
    const double code = is_float(to) ? round_to(to, near) : std::floor(near);
    const double midpoint = code + (is_float(to) ? ulp_at(code, format_of(to)) : 1) / 2;
    points.insert(points.end(), {midpoint, -midpoint});
  }
  return Pattern::mix(points).with({{greatest, {0}}});
}

}  // namespace

TensorSpec infer_codes(const Signature& signature, const DTypes& code_types) {
  require_last_axis(signature);
  require_not_negative(signature, "block_size");
  return {require_type_among(signature, "to", code_types), signature.input(0).shape};
}

Dims scale_shape(const Signature& signature) {
  Dims shape = signature.input(0).shape;
  shape.back() = Blocks(signature).per_row;
  return shape;
}

Work work(const Signature& signature) {
  return Work::touching_all(signature, 2 * static_cast<double>(signature.input(0).size()));
}

void launch_blocks(const Launch& launch, const std::function<Value(const Value&)>& scale_of,
                   const std::function<Value(const Value&, const Value&)>& divide) {
  const Blocks cut(launch.signature);
  const Dims& shape = launch.inputs[0].shape();
  for (const BlockRun& run : block_runs(std::ssize(shape) - 1, cut.row_length, cut.length)) {
    const npu::Global x = run.elements(launch.inputs[0]);
    const npu::Global codes = run.elements(launch.outputs[kCodes]);
    const npu::Global scales = run.entries(launch.outputs[kScale]);
    const npu::Domain domain{x.shape(), {std::ssize(shape)}};
    for_each_tile(launch.device, domain, run.tiling(launch.tiling, shape),
                  [&](npu::Lanes& lanes, const Box& box) {
                    Box blocks = box;
                    blocks.shape.back() = run.length;
                    const BoxGrid chunks(blocks, box.shape);
                    const auto amax_of = [](const Value& chunk) {
                      return fold(npu::Op::kMax, abs(chunk), npu::Axis::kColumns);
                    };
                    // The first chunk stays in UB. A block that has more reads the others twice.
                    const Value head = lanes.load(x.window(box));
                    Value amax = amax_of(head);
                    for (int64_t i = 1; i < chunks.size(); ++i) {
                      amax = max(amax, amax_of(lanes.load(x.window(chunks[i]))));
                    }
                    const Value scale = scale_of(amax);
                    blocks.shape.back() = 1;
                    lanes.store(scales.window(blocks), scale);
                    for (int64_t i = 0; i < chunks.size(); ++i) {
                      const Value chunk = i == 0 ? head : lanes.load(x.window(chunks[i]));
                      lanes.store(codes.window(chunks[i]), divide(chunk, scale),
                                  {.saturate = true});
                    }
                  });
  }
}

void add_probes(Probes& probes, const DTypes& code_types) {
  const auto add = [&](const std::string& label, const Dims& shape, int64_t block_size = 0,
                       std::optional<Pattern> data = {}, std::optional<DType> to = {}) -> Probe& {
    AttributeTexts attributes = {{"to", std::string(name_of(to.value_or(code_types.front())))}};
    if (block_size != 0) attributes["block_size"] = std::to_string(block_size);
    return probes.add({label, {{shape, std::move(data)}}, attributes});
  };
  add("round", kRoundShape).vary_placement = true;
  add("ragged", kRaggedShape).vary_placement = true;
  add("round", kRoundShape, 128).vary_placement = true;
  for (const Dims& shape : std::vector<Dims>{{9, 1},
                                             {9, 7},
                                             {173},
                                             {1, 173},
                                             {3, 5, 7},
                                             {0, 7},
                                             {9, 1025},
                                             {5, 768},
                                             {5, 4096},
                                             {3, 7168},
                                             {5, 8193},
                                             {kManyRows, 3},
                                             {3, 2, 5, 2, 7}}) {
    add("", shape);
  }
  for (const int64_t length : probes.lengths()) add("", {3, length});
  for (size_t rank = 1; probes.deep && rank <= kMaxRank; ++rank) {
    add("drawn", probes.draw_shape(rank, 100'000), probes.draw(0, 70));
  }

  for (const Dims& shape : {kRaggedShape, Dims{9, 1025}, Dims{5, kLongLength}}) {
    for (const auto& [label, pattern, crossed] : line_data(probes.dtype, shape[1], false)) {
      const bool wanted =
          shape == kRaggedShape || (shape[1] < kLongLength ? crossed : label == "far_end");
      if (wanted) add(label, shape, 0, pattern);
    }
  }
  // Neighbouring blocks and rows whose scales are very different, or zero.
  const Pattern normal = Pattern::normal(0, 1);
  const Pattern uneven = normal.with({{3000, {0}}, {-200, {{1, 4}, 70}}, {500, {2, -1}}});
  const Pattern zeros =
      normal.with({{0, {1, {}}}, {0, {2, {0, 128}}}, {0, {-1, {128, std::nullopt}}}});
  for (const int64_t block_size : {0, 1, 7, 32, 64, 128, 256}) {
    for (const Dims& shape : {kRoundShape, kRaggedShape}) {
      add("uneven", shape, block_size, uneven);
      add("zero_blocks", shape, block_size, zeros);
    }
  }
  Factor other_types;
  for (const DType to : code_types) {
    add("ragged", kRaggedShape, 0, {}, to);
    add("round", kRoundShape, 32, {}, to);
    add("zero_blocks", kRaggedShape, 0, zeros, to);
    add("midpoints", kRaggedShape, 0, midpoints(to), to);
    // Wide enough to reach every code of a float type, the subnormal ones too.
    add("magnitudes", kRaggedShape, 0, Pattern::spread(0x1p-24, 0x1p15), to);
    if (to != code_types.front()) {
      other_types.emplace_back([to](Probe& probe) { probe.attributes["to"] = name_of(to); });
    }
  }
  probes.add_factor(std::move(other_types));
  probes.add_factor(std::vector<AttributeTexts>{{{"block_size", "32"}}, {{"block_size", "128"}}});
  if (probes.huge) add("huge", {kHugeLength / 1024 + 1, 1024});
}

}  // namespace optest::reduce::quantizing
