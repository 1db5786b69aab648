#include <algorithm>
#include <cmath>
#include <vector>

#include "optest/ops/elementwise/elementwise.h"

namespace optest::elementwise {
namespace {

struct Levels {
  explicit Levels(const Attributes& attributes)
      : least(attributes.flag("narrow_range") ? 1 : 0),
        greatest(static_cast<double>((1 << attributes.integer("num_bits")) - 1)) {}

  double least;
  double greatest;
};

// floor(x + 1/2), then its other neighbour if x is within `doubt` of a tie.
std::vector<double> roundings(double x, double doubt) {
  const double nearest = std::floor(x + 0.5);
  if (!(std::abs(x - nearest) >= 0.5 - doubt) || doubt == 0) return {nearest};
  return {nearest, x < nearest ? nearest - 1 : nearest + 1};
}

// Every result, given that doubt about ties. Without doubt there is one.
std::vector<double> quantise(double x, double min, double max, const Levels& q, double doubt) {
  if (min == max) return {0};
  const double step = (max - min) / (q.greatest - q.least);
  std::vector<double> results;
  for (const double zero :
       roundings(std::clamp(q.least - min / step, q.least, q.greatest), doubt)) {
    const double low = (q.least - zero) * step;
    const double high = (q.greatest - zero) * step;
    for (const double level : roundings((std::clamp(x, low, high) - low) / step, doubt)) {
      results.push_back(level * step + low);
    }
  }
  return results;
}

Value quantise_lanes(const Operands& in) {
  const Levels q(in.attributes());
  const Value step = (in[2] - in[1]) / (q.greatest - q.least);
  const Value zero = floor(min(max(q.least - in[1] / step, q.least), q.greatest) + 0.5);
  const Value low = (q.least - zero) * step;
  const Value clamped = min(max(in[0], low), (q.greatest - zero) * step);
  const Value level = floor((clamped - low) / step + 0.5);
  return select(equal(in[1], in[2]), 0, fma(level, step, low));
}

TensorSpec infer_quantised(const Signature& signature) {
  const int64_t bits = signature.attributes.integer("num_bits");
  if (bits < 2 || bits > 16) {
    throw Refusal(Cause::kAttribute, "num_bits={} is not in 2 to 16", bits);
  }
  const TensorSpec& x = signature.input(0);
  if (x.rank() != 1 && x.rank() != 2 && x.rank() != 4) {
    throw Refusal(Cause::kShape, "x has rank {}, not 1, 2 or 4", x.rank());
  }
  const Dims channels = {x.shape.back()};
  if (signature.input(1).shape != channels || signature.input(2).shape != channels) {
    throw Refusal(Cause::kShape, "min and max need the shape {}", shape_text(channels));
  }
  return x;
}

void require_ranges(const Call& call) {
  const std::vector<double> lows = call.inputs[1].to_doubles();
  const std::vector<double> highs = call.inputs[2].to_doubles();
  for (size_t i = 0; i < lows.size(); ++i) {
    const double width = highs[i] - lows[i];
    if (lows[i] <= 0 && highs[i] >= 0 && (width == 0 || (width >= 0x1p-100 && width <= 0x1p126))) {
      continue;
    }
    throw Refusal(
        Cause::kValue,
        "channel {} has the range [{}, {}]; it must hold 0, and be 0 or 2^-100 to 2^126 wide", i,
        lows[i], highs[i]);
  }
}

void probe_channels(Probes& probes) {
  const auto add = [&](const char* label, const Dims& shape, const std::vector<Pattern>& data,
                       const AttributeTexts& attributes = {}) -> Probe& {
    const Dims channels = {shape.back()};
    Probe probe{label, {{shape}, {channels}, {channels}}, attributes};
    for (size_t i = 0; i < data.size(); ++i) probe.inputs[i].data = data[i];
    return probes.add(std::move(probe));
  };
  add("round", kRoundShape, {});
  add("ragged", kRaggedShape, {}).vary_placement = true;
  for (const Dims& shape : std::vector<Dims>{
           {1}, {7}, {2, 3, 5, 7}, {33, 257}, {0, 5}, {kLongLength}, {kManyRows, 3}}) {
    add("", shape, {});
  }
  for (const int64_t length : probes.lengths()) {
    add("", {3, length}, {});
    add("", {length, 3}, {});
  }
  const Pattern x = Pattern::uniform(-8, 8);
  for (const char* bits : {"8", "2", "4", "16"}) {
    for (const char* narrow : {"false", "true"}) {
      const AttributeTexts set = {{"num_bits", bits}, {"narrow_range", narrow}};
      add("", kRaggedShape, {}, set);
      add("one_sided", kRaggedShape,
          {x, Pattern::mix({0, -0.0, -0.01, -3}), Pattern::mix({0, 0.01, 3})}, set);
    }
  }
  probes.add_factor(
      std::vector<AttributeTexts>{{{"num_bits", "2"}}, {{"num_bits", "4"}}, {{"num_bits", "16"}}});
  probes.add_factor(std::vector<AttributeTexts>{{{"narrow_range", "true"}}});
  const Pattern low = Pattern::uniform(-6, -1);
  const Pattern high = Pattern::uniform(1, 6);
  add("special", kRaggedShape, {Pattern::special(), low, high});
  add("tiny", kRaggedShape,
      {Pattern::normal(0, 1e-20), Pattern::log_uniform(-1e-19, -1e-21),
       Pattern::log_uniform(1e-21, 1e-19)});
  add("huge", kRaggedShape,
      {Pattern::normal(0, 1e30), Pattern::log_uniform(-1e31, -1e29),
       Pattern::log_uniform(1e29, 1e31)});
}

const bool kFakeQuant = add({
    .name = "fake_quant_with_min_max_vars_per_channel",
    .inputs = {{"x"}, {"min"}, {"max"}},
    .attributes = {{"num_bits", AttributeKind::kInt, "8"},
                   {"narrow_range", AttributeKind::kBool, "false"}},
    .dtypes = {DType::kFloat32},
    .data = {Pattern::uniform(-8, 8), Pattern::uniform(-6, 0), Pattern::uniform(0, 6)},
    .rule = {.kind = Rule::Kind::kWithinUlps},
    .reference =
        [](const Block& block) {
          const Levels q(block.attributes());
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = quantise(block.a[i], block.b[i], block.c[i], q, 0).front();
          }
        },
    .slack =
        [](const Block& block) {
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = 8 * kRoundoff * (block.c[i] - block.b[i]);
          }
        },
    .alternatives =
        [](const Suspect& s) {
          const Levels q(s.signature.attributes);
          Alternatives others;
          for (const double value : quantise(s.a, s.b, s.c, q, 8 * kRoundoff * q.greatest)) {
            others.push_back({.value = value, .slack = 8 * kRoundoff * (s.c - s.b)});
          }
          return others;
        },
    .kernel = quantise_lanes,
    .adjust =
        [](Operator& op) {
          op.infer = infer_quantised;
          op.check_values = require_ranges;
          op.probes = probe_channels;
        },
});

}  // namespace
}  // namespace optest::elementwise
