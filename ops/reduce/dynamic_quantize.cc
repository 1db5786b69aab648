// Quantisation with a scale that is measured on the data: one for each row, or for each block of
// it.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/reduce/line_data.h"
#include "optest/tensor/rounding.h"

namespace optest::reduce {
namespace {

using npu::Value;

enum : uint8_t { kCodes, kScale };

// The limit of a float32 division, which also covers multiplying by a reciprocal.
constexpr double kScaleUlps = 2.5;

// How far float32 may move x / scale, as a share of it. A kernel may multiply x by greatest / amax.
// That and the scale are then two divisions, each of up to 5u, and the product is rounded.
constexpr double kQuotientNoise = 12 * kRoundoff;

// The symmetric types: there is no zero point.
DTypes code_types() {
  using enum DType;
  return DTypes{kInt8, kInt4, kFloat4E2M1Fn, kHiFloat8} + float8_types();
}

// How the last axis is cut. The last block of a row may be short.
struct Blocks {
  explicit Blocks(const Signature& signature)
      : row_length(signature.input(0).shape.back()),
        length(signature.attributes.integer("block_size")) {
    if (length == 0 || length > row_length) length = row_length;
    per_row = ceil_div(row_length, length);
  }

  // Of the block with that row-major number, in x.
  int64_t first(int64_t block) const {
    return block / per_row * row_length + block % per_row * length;
  }
  int64_t size(int64_t block) const {
    return std::min(length, row_length - block % per_row * length);
  }

  int64_t row_length;
  int64_t length;
  int64_t per_row = 0;
};

TensorSpec infer_codes(const Signature& signature) {
  const Dims& shape = signature.input(0).shape;
  if (shape.empty() || shape.back() == 0) {
    throw Refusal(Cause::kShape, "dynamic_quantize needs a last axis that is not empty");
  }
  if (signature.attributes.integer("block_size") < 0) {
    throw Refusal(Cause::kAttribute, "block_size can't be negative");
  }
  const DType to = signature.attributes.dtype("to");
  if (std::ranges::count(code_types(), to) == 0) {
    std::vector<std::string> names;
    for (const DType dtype : code_types()) names.emplace_back(name_of(dtype));
    throw Refusal(Cause::kAttribute, "to={} must be one of {}", name_of(to), join(names, ", "));
  }
  return {to, shape};
}

TensorSpec infer_scale(const Signature& signature) {
  Dims shape = signature.input(0).shape;
  shape.back() = Blocks(signature).per_row;
  return {DType::kFloat32, shape};
}

// The right answer for one block at a time.
class BlockReference {
 public:
  BlockReference(const Call& call, const Contract& contract)
      : call_(call),
        contract_(contract),
        own_limit_(contract.limit_for(call.signature.op->name, call.signature.data_type(),
                                      call.signature.op->output_name(call.signature.output_index))),
        blocks_(call.signature),
        from_(call.inputs[0].dtype()),
        to_(call.attributes().dtype("to")),
        greatest_(greatest_of(to_)) {}

  void move_to(int64_t block) {
    block_ = block;
    x_.resize(blocks_.size(block));
    call_.inputs[0].read(blocks_.first(block), x_);
    amax_ = 0;
    has_nan_ = false;
    excused_ = false;
    for (const double x : x_) {
      amax_ = std::fmax(amax_, std::abs(x));
      has_nan_ |= std::isnan(x);
      excused_ |= !own_limit_.excused_inputs.empty() && own_limit_.excuses(from_, x);
    }
  }

  double exact_scale() const { return has_nan_ ? std::nan("") : amax_ / greatest_; }

  Alternatives other_scales(double got) const {
    if (excused_) return {Alternative::unjudged()};
    if (has_nan_ && !contract_.max_ignores_nan) return {};
    const double scale = amax_ / greatest_;
    // Kernels avoid dividing by a scale of zero in many ways, and any will do: the codes are 0.
    if (std::isfinite(got) && round_to(DType::kFloat32, scale) == 0) return {{.value = got}};
    const bool vanishes =
        contract_.flushed(from_, amax_) == 0 || contract_.flushed(DType::kFloat32, scale) == 0;
    if (std::isfinite(got) && vanishes) {
      return {{.value = scale}, {Alternative::Kind::kFlushed, got}};
    }
    return {{.value = scale}};
  }

  void expect_codes(ReferenceSink& sink) {
    scale_ = round_to(DType::kFloat32, exact_scale());
    if (const Tensor scales = call_.result(kScale); scales.present()) {
      scales.read(block_, std::span(&scale_, 1));
    }
    std::array<double, kBlockSize> codes;
    for (int64_t first = 0; first < std::ssize(x_); first += kBlockSize) {
      const int64_t count = std::min(kBlockSize, std::ssize(x_) - first);
      for (int64_t i = 0; i < count; ++i) codes[i] = code_of(x_[first + i] / scale_);
      sink.expect({blocks_.first(block_) + first,
                   std::span(codes.data(), count),
                   {},
                   [&](int64_t i, double /*got*/) { return other_codes(x_[first + i]); }});
    }
  }

 private:
  double code_of(double quotient) const {
    if (std::isnan(quotient)) return 0;
    if (is_float(to_)) return round_saturating(to_, quotient);
    return std::clamp(std::nearbyint(quotient), -greatest_ - 1, greatest_);
  }

  Alternatives other_codes(double x) const {
    if (excused_) return {Alternative::unjudged()};
    if (amax_ == 0 && !has_nan_) return {};
    // No code means anything under such a scale. Whether the scale is right is judged apart.
    if (!std::isfinite(x) || !std::isfinite(scale_) ||
        contract_.flushed(DType::kFloat32, scale_) == 0) {
      return {Alternative::unjudged()};
    }
    Alternatives others;
    for (const double quotient : float32_quotients(x)) {
      others.push_back({.value = code_of(std::clamp(quotient, -greatest_, greatest_))});
    }
    if (contract_.flushed(from_, x) != x) others.push_back({Alternative::Kind::kFlushed, 0});
    return others;
  }

  // The extremes of what float32 arithmetic may make of x / scale.
  std::vector<double> float32_quotients(double x) const {
    const double quotient = x / scale_;
    int exponent = 0;
    if (std::frexp(scale_, &exponent) == 0.5 && scale_ * greatest_ == amax_ &&
        !contract_.fast_math) {
      // Dividing by a power of two is exact, so only a formula that goes by amax can tip a tie.
      const auto element = static_cast<float>(x);
      const auto amax = static_cast<float>(amax_);
      const auto greatest = static_cast<float>(greatest_);
      return {quotient, element / amax * greatest, element * (1 / amax) * greatest,
              element * (1 / amax * greatest)};
    }
    // A subnormal scale has lost bits that greatest / amax has not.
    const double noise = kQuotientNoise + ulp_at(0, format_of(DType::kFloat32)) / std::abs(scale_);
    return {quotient * (1 - noise), quotient * (1 + noise)};
  }

  const Call& call_;
  const Contract& contract_;
  OperatorLimit own_limit_;
  Blocks blocks_;
  DType from_;
  DType to_;
  double greatest_;
  int64_t block_ = 0;
  std::vector<double> x_;
  double amax_ = 0;  // of the elements that are not NaN
  bool has_nan_ = false;
  bool excused_ = false;
  double scale_ = 0;  // the kernel's, if one ran
};

void expect_scales(BlockReference& block, int64_t first, int64_t end, ReferenceSink& sink) {
  std::array<double, kBlockSize> scales;
  for (; first < end; first += kBlockSize) {
    const int64_t count = std::min(kBlockSize, end - first);
    for (int64_t i = 0; i < count; ++i) {
      block.move_to(first + i);
      scales[i] = block.exact_scale();
    }
    sink.expect({first, std::span(scales.data(), count), {}, [&](int64_t i, double got) {
                   block.move_to(first + i);
                   return block.other_scales(got);
                 }});
  }
}

Reference reference(const Call& call, const Contract& contract) {
  const int64_t count = infer_scale(call.signature).size();
  const int64_t per_part = std::max<int64_t>(kPartSize / Blocks(call.signature).length, 1);
  return {ceil_div(count, per_part),
          [&call, &contract, count, per_part](int64_t part, ReferenceSink& sink) {
            sink.enter(Region::whole(call.output().shape));
            BlockReference block(call, contract);
            const int64_t end = std::min(count, (part + 1) * per_part);
            if (call.signature.output_index == kScale) {
              return expect_scales(block, part * per_part, end, sink);
            }
            for (int64_t i = part * per_part; i < end; ++i) {
              block.move_to(i);
              block.expect_codes(sink);
            }
          }};
}

// `count` blocks of each row from column `first` on, as two axes: the blocks, and their elements.
npu::Global as_blocks(const npu::Global& rows, int64_t first, int64_t count, int64_t length) {
  Layout layout = rows.layout();
  const int64_t stride = layout.strides.back();
  layout.offset += first * stride;
  layout.shape.back() = count;
  layout.shape.push_back(length);
  layout.strides.back() = length * stride;
  layout.strides.push_back(stride);
  return rows.with_layout(layout);
}

// Quantises `count` blocks of `length` in each row, from block `first` on.
void launch_blocks(const Launch& launch, int64_t first, int64_t count, int64_t length) {
  const int64_t column = first * Blocks(launch.signature).length;
  const npu::Global x = as_blocks(launch.inputs[0], column, count, length);
  const npu::Global codes = as_blocks(launch.outputs[kCodes], column, count, length);
  const npu::Global scales = as_blocks(launch.outputs[kScale], first, count, 1);
  npu::Tiling tiling = launch.tiling;
  reorder_axes(tiling, launch.inputs[0].shape(), identity_permutation(x.rank() - 1));
  for (Dims* extents : {&tiling.view, &tiling.tile}) {
    if (extents->empty()) continue;
    const int64_t columns = extents->back();
    extents->back() = std::max<int64_t>(columns / length, 1);
    extents->push_back(std::min(columns, length));
  }

  const npu::Domain domain{x.shape(), {std::ssize(x.shape()) - 1}};
  for_each_tile(launch.device, domain, tiling, [&](npu::Lanes& lanes, const Box& box) {
    Box blocks = box;
    blocks.shape.back() = length;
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
    const Value scale = amax / greatest_of(codes.dtype());
    blocks.shape.back() = 1;
    lanes.store(scales.window(blocks), scale);

    const Value divisor = select(equal(scale, 0), 1, scale);
    for (int64_t i = 0; i < chunks.size(); ++i) {
      const Value chunk = i == 0 ? head : lanes.load(x.window(chunks[i]));
      lanes.store(codes.window(chunks[i]), chunk / divisor, {.saturate = true});
    }
  });
}

void kernel(const Launch& launch) {
  const Blocks blocks(launch.signature);
  const int64_t whole = blocks.row_length / blocks.length;
  launch_blocks(launch, 0, whole, blocks.length);
  if (whole < blocks.per_row) launch_blocks(launch, whole, 1, blocks.size(whole));
}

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

void add_probes(Probes& probes) {
  const auto add = [&](const std::string& label, const Dims& shape, int64_t block_size = 0,
                       std::optional<Pattern> data = {}, DType to = DType::kInt8) -> Probe& {
    AttributeTexts attributes = {{"to", std::string(name_of(to))}};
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
  for (const DType to : code_types()) {
    add("ragged", kRaggedShape, 0, {}, to);
    add("round", kRoundShape, 32, {}, to);
    add("zero_blocks", kRaggedShape, 0, zeros, to);
    add("midpoints", kRaggedShape, 0, midpoints(to), to);
    // Wide enough to reach every code of a float type, the subnormal ones too.
    add("magnitudes", kRaggedShape, 0, Pattern::spread(0x1p-24, 0x1p15), to);
    if (to != DType::kInt8) {
      other_types.emplace_back([to](Probe& probe) { probe.attributes["to"] = name_of(to); });
    }
  }
  probes.add_factor(std::move(other_types));
  probes.add_factor(std::vector<AttributeTexts>{{{"block_size", "32"}}, {{"block_size", "128"}}});
  if (probes.huge) add("huge", {kHugeLength / 1024 + 1, 1024});
}

const bool kDynamicQuantize = register_built_in({
    .name = "dynamic_quantize",
    .family = "reduce",
    .inputs = {{"x"}},
    .attributes = {{"to", AttributeKind::kDType}, {"block_size", AttributeKind::kInt, "0"}},
    .dtypes = float_types(),
    .kernel = kernel,
    .work =
        [](const Signature& signature) {
          return Work::touching_all(signature, 2 * static_cast<double>(signature.input(0).size()));
        },
    .probes = add_probes,
    .outputs = {{.name = "output",
                 .infer = infer_codes,
                 .reference = reference,
                 .rule = [](const Signature&) { return Rule{.may_flush = false}; },
                 .given = kScale},
                {.name = "scale",
                 .infer = infer_scale,
                 .reference = reference,
                 .rule =
                     [](const Signature&) {
                       return Rule{.kind = Rule::Kind::kWithinUlps, .ulps = kScaleUlps};
                     }}},
});

}  // namespace
}  // namespace optest::reduce
