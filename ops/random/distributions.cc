#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>

#include "optest/op/registry.h"
#include "optest/ops/common/attributes.h"
#include "optest/ops/common/vector_math.h"
#include "optest/ops/random/philox_lanes.h"
#include "optest/tensor/philox.h"
#include "optest/tensor/rounding.h"

namespace optest::random {
namespace {

using npu::Value;

struct Distribution {
  const char* name;
  Rule rule;
  // Turns an even number of the stream's words into as many values, and their slack if any.
  std::span<const double> (*reference)(std::span<const uint32_t> words, DType dtype,
                                       std::span<double> values, std::span<double> slack);
  Value (*kernel)(const PhiloxLanes& philox, DType dtype);
  Law law;
};

Philox stream_of(const Attributes& attributes) {
  const Dims counter = attributes.integers("counter");
  return {static_cast<uint64_t>(attributes.integer("key")), static_cast<uint64_t>(counter[0]),
          static_cast<uint64_t>(counter[1])};
}

void evaluate(const Distribution& distribution, const Call& call, int64_t begin, int64_t end,
              ReferenceSink& sink) {
  const Philox stream = stream_of(call.attributes());
  std::array<uint32_t, kBlockSize> words;
  std::array<double, kBlockSize> values;
  std::array<double, kBlockSize> room;
  for (int64_t first = begin; first < end; first += kBlockSize) {
    const int64_t count = std::min(kBlockSize, end - first);
    const std::span drawn(words.data(), round_up(count, 2));
    stream.fill(first, drawn);
    const std::span<const double> slack =
        distribution.reference(drawn, call.output().dtype, values, room);
    sink.expect({first, std::span(values.data(), count), slack.first(slack.empty() ? 0 : count)});
  }
}

void add_probes(Probes& probes) {
  constexpr uint64_t kWord = uint64_t{1} << 32;
  constexpr uint64_t kAll = ~uint64_t{0};
  const auto add = [&](const char* label, const Dims& shape, uint64_t key, uint64_t low,
                       uint64_t high) -> Probe& {
    return probes.add({label,
                       {},
                       {{"shape", shape_text(shape)},
                        {"key", std::to_string(key)},
                        {"counter", fmt::format("{},{}", low, high)}}});
  };
  add("round", kRoundShape, 1234, 0, 0);
  add("ragged", kRaggedShape, 1234, 0, 0).vary_placement = true;
  for (const Dims& shape : probes.any_shapes()) add("", shape, 1234, 0, 0);
  for (const uint64_t key :
       {uint64_t{0}, kWord - 1, kWord + 5, uint64_t{0x9E3779B97F4A7C15}, kAll}) {
    add("key", kRaggedShape, key, 0, 0);
  }
  // Each carry falls once in the first few blocks, and once in a later tile.
  for (const uint64_t before : {3, 1500}) {
    add("carry", kRaggedShape, 7, kWord - before, 0);
    for (const uint64_t high : {uint64_t{0}, kWord - 1, kAll}) {
      add("carry", kRaggedShape, 7, 0 - before, high);
    }
  }
  for (const uint64_t low : {kWord - 9000, uint64_t{0} - 9000}) {
    add("carry", {kLongLength}, 7, low, 0);
  }
  add("counter", kRaggedShape, 7, 5, 1);
  add("counter", kRaggedShape, 7, 0x8123456789ABCDEF, 0xFEDCBA9876543210);
  add("tails", {1031, 1021}, 99, 0, 0);
  // Word 40 of this stream ends in 23 zeros, so a logarithm needs its floor.
  add("zero_word", kRaggedShape, 0, 4136571, 0);
  for (int i = 0; probes.deep && i < 20; ++i) {
    const auto any = [&] { return static_cast<uint64_t>(probes.draw(0, INT64_MAX - 1)) * 3; };
    const uint64_t key = any();
    const uint64_t low = any();
    add("drawn", kRaggedShape, key, low, any());
  }
}

bool add(const Distribution& distribution) {
  Law law = distribution.law;
  law.seeds = {"key", "counter"};
  return register_operator({
      .name = distribution.name,
      .family = "random",
      .attributes = {shape_attribute(),
                     {"key", AttributeKind::kUInt64},
                     {"counter", AttributeKind::kUInt64Pair},
                     dtype_attribute()},
      .dtypes = float_types(),
      .infer = spec_from_attributes,
      .reference =
          [distribution](const Call& call, const Contract&) {
            return flat_reference(
                call.output().shape,
                [distribution, &call](int64_t begin, int64_t end, ReferenceSink& sink) {
                  evaluate(distribution, call, begin, end, sink);
                });
          },
      .rule = [distribution](const Signature&) { return distribution.rule; },
      .kernel =
          [distribution](const Launch& launch) {
            const Philox stream = stream_of(launch.attributes());
            const npu::Global& output = launch.output;
            for_each_tile(launch.device, {output.shape()}, launch.tiling,
                          [&](npu::Lanes& lanes, const Box& box) {
                            const PhiloxLanes philox(lanes, output.shape(), box, stream.key,
                                                     stream.counter_low, stream.counter_high);
                            lanes.store(output.window(box),
                                        distribution.kernel(philox, output.dtype()));
                          });
          },
      .probes = add_probes,
      .law = law,
  });
}

// A word's low bits, as many as the type's fraction has.
double unit(uint32_t word, DType dtype) {
  const uint32_t range = 1U << format_of(dtype).fraction_bits;
  return static_cast<double>(word & (range - 1)) / range;
}

// The bits become the fraction of a float in [1, 2).
Value unit_lanes(const Value& words, DType dtype) {
  const int bits = format_of(dtype).fraction_bits;
  return as_float(((words & ((1 << bits) - 1)) << (23 - bits)) | 0x3F800000) - 1;
}

const bool kUniform = add({
    .name = "uniform",
    .rule = Rule::moved(),
    .reference =
        [](auto words, DType dtype, auto values, auto /*slack*/) {
          for (size_t i = 0; i < words.size(); ++i) values[i] = unit(words[i], dtype);
          return std::span<const double>();
        },
    .kernel = [](const PhiloxLanes& philox,
                 DType dtype) { return unit_lanes(philox.word(philox.place()), dtype); },
    .law = {.cdf = [](double x) { return std::clamp(x, 0.0, 1.0); },
            .least = 0,
            .bound = 1,
            .resolution = [](double, DType dtype) { return ulp_at(1, format_of(dtype)); }},
});

constexpr double kLeastUnit = 1e-7;

const bool kNormal = add({
    .name = "normal",
    .rule = Rule::rounded_once(),
    .reference =
        [](auto words, DType /*dtype*/, auto values, auto slack) {
          for (size_t i = 0; i < words.size(); i += 2) {
            const double radius =
                std::sqrt(-2 * std::log(std::max(unit(words[i], DType::kFloat32), kLeastUnit)));
            const double angle = 2 * std::numbers::pi * unit(words[i + 1], DType::kFloat32);
            values[i] = radius * std::sin(angle);
            values[i + 1] = radius * std::cos(angle);
            slack[i] = slack[i + 1] = 32 * kRoundoff * radius;
          }
          return std::span<const double>(slack);
        },
    .kernel =
        [](const PhiloxLanes& philox, DType /*dtype*/) {
          const Value& place = philox.place();
          const Value first = unit_lanes(philox.word(place & 2), DType::kFloat32);
          const Value radius = sqrt(ln(max(first, kLeastUnit)) * -2);
          // In half turns. The cosine of an odd place is the sine a quarter turn on.
          Value angle = unit_lanes(philox.word(place | 1), DType::kFloat32) * 2;
          angle = select(equal(place & 1, 0), angle, angle + 0.5);
          return radius * std::numbers::pi * vector_math::sin_pi_over_pi(angle);
        },
    .law = {.cdf = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; },
            .least = -9,  // exceeded once in 10^18 draws
            .bound = 9,
            .resolution = [](double x, DType dtype) { return ulp_at(x, format_of(dtype)); }},
});

}  // namespace
}  // namespace optest::random
