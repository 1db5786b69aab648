// Microscaling (OCP MX): quantisation in blocks, each with a scale that is a power of two.

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/boxwise.h"
#include "optest/ops/reduce/block_quantizing.h"
#include "optest/tensor/rounding.h"

namespace optest::reduce::quantizing::mx {
namespace {

using npu::Value;

constexpr double kLeastScale = 0x1p-127;

DTypes code_types() { return {DType::kFloat8E4M3Fn, DType::kFloat8E5M2, DType::kFloat4E2M1Fn}; }

bool rounds_up(const Attributes& attributes) { return attributes.choice("scale_rounding") == "up"; }

double power_at_least(double x) {
  const double below = std::ldexp(1, std::ilogb(x));
  return x == 0 ? kLeastScale : std::max(below == x ? x : 2 * below, kLeastScale);
}

// For the row that `box` starts in, and that block of it.
std::vector<double> read_block(Evaluation& evaluation, Box box, int64_t block) {
  const Blocks blocks(evaluation.call.signature);
  box.starts.back() = blocks.first(block);
  box.shape.back() = blocks.size(block);
  return evaluation.read(0, box);
}

double greatest_magnitude(const std::vector<double>& block) {
  double amax = 0;
  for (const double x : block) amax = std::fmax(amax, std::abs(x));
  return amax;
}

double scale_for(const Attributes& attributes, double amax) {
  const double greatest = greatest_of(attributes.dtype("to"));
  if (amax == 0) return kLeastScale;
  if (rounds_up(attributes)) return power_at_least(amax / greatest);
  return std::max(std::ldexp(1, std::ilogb(amax) - std::ilogb(greatest)), kLeastScale);
}

double exact_scale(const Attributes& attributes, const std::vector<double>& block) {
  const bool finite = std::ranges::all_of(block, [](double x) { return std::isfinite(x); });
  return finite ? scale_for(attributes, greatest_magnitude(block)) : std::nan("");
}

void admit_other_scales(Evaluation& evaluation, const std::vector<double>& block) {
  const Attributes& attributes = evaluation.call.attributes();
  const double amax = greatest_magnitude(block);
  // Any scale serves a block of zeros, and OCP leaves open what becomes of an infinity.
  if (std::isinf(amax)) return evaluation.leave_unjudged();
  const bool has_nan = std::isnan(exact_scale(attributes, block));
  if (has_nan && !evaluation.contract.max_ignores_nan) return;
  evaluation.admit(scale_for(attributes, amax));
  for (int exponent = -127; amax == 0 && exponent <= 127; ++exponent) {
    evaluation.admit(std::ldexp(1, exponent));
  }
  if (!rounds_up(attributes)) return;
  // In float32, the quotient may round to a power of two, or past one.
  const auto greatest = static_cast<float>(greatest_of(attributes.dtype("to")));
  evaluation.admit(power_at_least(static_cast<float>(amax) / greatest));
  evaluation.admit(power_at_least(static_cast<float>(amax) * (1 / greatest)));
}

std::vector<Noisy> scales(Evaluation& evaluation, const Box& box) {
  std::vector<Noisy> results;
  for (int64_t i = 0; i < box.shape.back(); ++i) {
    const std::vector<double> block = read_block(evaluation, box, box.starts.back() + i);
    results.emplace_back(exact_scale(evaluation.call.attributes(), block));
    if (evaluation.mode != Evaluation::Mode::kQuick) admit_other_scales(evaluation, block);
  }
  return results;
}

// Dividing by a power of two is exact, so given its scale each code has one right value.
std::vector<Noisy> codes(Evaluation& evaluation, const Box& box) {
  const Call& call = evaluation.call;
  const Blocks blocks(call.signature);
  const std::vector<double> x = evaluation.read(0, box);
  const Tensor given = call.result(kScale);
  std::vector<Noisy> results;
  double scale = 0;
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (const int64_t column = box.starts.back() + i; i == 0 || column % blocks.length == 0) {
      Box entry{box.starts, Dims(box.shape.size(), 1)};
      entry.starts.back() = column / blocks.length;
      scale = given.present() ? given.window(entry).to_doubles()[0]
                              : exact_scale(call.attributes(),
                                            read_block(evaluation, box, entry.starts.back()));
    }
    // The least scale is subnormal in float32.
    const bool vanishes = x[i] != 0 && evaluation.contract.flushed(DType::kFloat32, scale) == 0;
    const bool meaningless = !std::isfinite(x[i]) || std::isnan(scale);
    if (meaningless || vanishes) evaluation.leave_unjudged();
    results.emplace_back(meaningless ? 0 : round_saturating(call.output().dtype, x[i] / scale));
  }
  return results;
}

Reference reference(const Call& call, const Contract& contract) {
  const bool of_codes = call.signature.output_index == kCodes;
  const int64_t length = Blocks(call.signature).length;
  Dims extents = row_extents(call.output().shape);
  extents.back() = std::min<int64_t>(extents.back(), 8 * kBlockSize);
  return tiled_reference(call, contract, of_codes ? codes : scales, extents, of_codes ? 1 : length);
}

// All in the exponent's bits, which are the e8m0 code.
void kernel(const Launch& launch) {
  const auto greatest =
      std::bit_cast<int32_t>(static_cast<float>(greatest_of(launch.output.dtype())));
  constexpr int32_t kFraction = (1 << 23) - 1;
  const auto scale_of = [&](const Value& amax) {
    Value code = (as_int(amax) >> 23) - ((greatest >> 23) - 127);
    // A mask is -1 where it is set.
    if (rounds_up(launch.attributes())) {
      code = code - ((as_int(amax) & kFraction) > (greatest & kFraction));
    }
    const Value scale = as_float(select(code > 0, code << 23, 1 << 22));
    return select(amax < HUGE_VALF, scale, std::nanf(""));
  };
  launch_blocks(launch, scale_of, [](const Value& x, const Value& scale) {
    return x * as_float((254 - (as_int(scale) >> 23)) << 23);
  });
}

void add_mx_probes(Probes& probes) {
  add_probes(probes, code_types());
  // Greatest magnitudes on both sides of where each rounding of the scale steps.
  for (const char* rounding : {"floor", "up"}) {
    for (const DType to : code_types()) {
      probes.add(
          {"steps",
           {{kRaggedShape, Pattern::near({1, -greatest_of(to) / 256})}},
           {{"to", std::string(name_of(to))}, {"scale_rounding", rounding}, {"block_size", "2"}}});
    }
  }
  probes.add_factor(std::vector<AttributeTexts>{{{"scale_rounding", "up"}}});
}

Rule exact_code(const Signature& /*signature*/) { return {.may_flush = false}; }

const bool kMxQuantize = register_built_in({
    .name = "mx_quantize",
    .family = "reduce",
    .inputs = {{"x"}},
    .attributes = {{"to", AttributeKind::kDType},
                   {"block_size", AttributeKind::kInt, "32"},
                   {"scale_rounding", AttributeKind::kChoice, "floor", {"floor", "up"}}},
    .dtypes = float_types(),
    .kernel = kernel,
    .work = work,
    .probes = add_mx_probes,
    .outputs =
        {{.name = "output",
          .infer = [](const Signature& signature) { return infer_codes(signature, code_types()); },
          .reference = reference,
          .rule = exact_code,
          .given = kScale},
         {.name = "scale",
          .infer =
              [](const Signature& signature) {
                return TensorSpec{DType::kFloat8E8M0Fnu, scale_shape(signature)};
              },
          .reference = reference,
          .rule = exact_code}},
});

}  // namespace
}  // namespace optest::reduce::quantizing::mx
