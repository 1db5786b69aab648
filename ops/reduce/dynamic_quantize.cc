// Quantisation with a scale that is measured on the data: one for each row, or for each block of
// it.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/common/own_limit.h"
#include "optest/ops/reduce/block_quantizing.h"
#include "optest/tensor/rounding.h"

namespace optest::reduce::quantizing {
namespace {

using npu::Value;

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

// The right answer for one block at a time.
class BlockReference {
 public:
  BlockReference(const Call& call, const Contract& contract)
      : call_(call),
        contract_(contract),
        own_limit_(own_limit_of(call, contract)),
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
  const int64_t count = element_count(scale_shape(call.signature));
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

void kernel(const Launch& launch) {
  launch_blocks(
      launch, [&](const Value& amax) { return amax / greatest_of(launch.output.dtype()); },
      [](const Value& x, const Value& scale) { return x / select(equal(scale, 0), 1, scale); });
}

const bool kDynamicQuantize = register_built_in({
    .name = "dynamic_quantize",
    .family = "reduce",
    .inputs = {{"x"}},
    .attributes = {{"to", AttributeKind::kDType}, {"block_size", AttributeKind::kInt, "0"}},
    .dtypes = float_types(),
    .kernel = kernel,
    .work = work,
    .probes = [](Probes& probes) { add_probes(probes, code_types()); },
    .outputs =
        {{.name = "output",
          .infer = [](const Signature& signature) { return infer_codes(signature, code_types()); },
          .reference = reference,
          .rule = [](const Signature&) { return Rule{.may_flush = false}; },
          .given = kScale},
         {.name = "scale",
          .infer =
              [](const Signature& signature) {
                return TensorSpec{DType::kFloat32, scale_shape(signature)};
              },
          .reference = reference,
          .rule =
              [](const Signature&) {
                return Rule{.kind = Rule::Kind::kWithinUlps, .ulps = kScaleUlps};
              }}},
});

}  // namespace
}  // namespace optest::reduce::quantizing
