#include "optest/op/probe.h"

#include <algorithm>
#include <array>
#include <limits>

#include "optest/op/operator.h"
#include "optest/tensor/philox.h"
#include "optest/tensor/rounding.h"

namespace optest {

void Probes::add_factor(const std::vector<AttributeTexts>& variants) {
  Factor factor;
  for (const AttributeTexts& variant : variants) {
    factor.emplace_back(
        [variant](Probe& probe) { probe.attributes.insert(variant.begin(), variant.end()); });
  }
  if (!factor.empty()) add_factor(std::move(factor));
}

int64_t Probes::draw(int64_t low, int64_t high) {
  std::array<uint32_t, 2> words{};
  Philox{.key = seed_}.fill(2 * drawn_++, words);
  const uint64_t random = uint64_t{words[1]} << 32 | words[0];
  return low + static_cast<int64_t>(random % static_cast<uint64_t>(high - low + 1));
}

Dims Probes::draw_shape(size_t rank, int64_t most_elements) {
  Dims shape(rank, 1);
  for (size_t i = 0; i < 2 * rank; ++i) {
    int64_t& extent = shape[draw(0, std::ssize(shape) - 1)];
    const int64_t room = most_elements / (element_count(shape) / extent);
    extent = draw(1, std::min(room, int64_t{2} << draw(0, rank > 3 ? 3 : 11)));
  }
  return shape;
}

Dims Probes::lengths() {
  Dims found;
  for (const int64_t tile : tiles) {
    found.insert(found.end(), {tile - 1, tile, tile + 1, 2 * tile, 2 * tile + tile / 3 + 1});
  }
  if (deep) {
    for (int64_t tile = 8; tile <= 65536; tile *= 2) {
      found.insert(found.end(), {tile - 1, tile, tile + 1});
    }
    // Tiles of three times a power of two, and the most that an 8-bit repeat count covers.
    found.insert(found.end(), {2, 3, 5, 48, 96, 97, 192, 384, 768, 16320, 16321, 32641, 262147});
    for (int i = 0; i < 8; ++i) found.push_back(draw(2, int64_t{64} << i));
  }
  std::erase(found, 0);
  return found;
}

std::vector<Dims> Probes::any_shapes() {
  // The second has the ragged shape's size, for a cache that is keyed by the size alone.
  std::vector<Dims> shapes = {{1},
                              {173, 41},
                              {7},
                              {},
                              {0},
                              {3, 0, 5},
                              {129, 257},
                              {kManyDivisors},
                              {8193},
                              {kLongLength},
                              {2, kLongLength},
                              {kManyRows, 3},
                              {3, 2, 5, 2, 7}};
  for (const int64_t length : lengths()) {
    shapes.insert(shapes.end(), {{length}, {3, length}, {length, 3}});
  }
  for (size_t i = 0; deep && i < 2 * kMaxRank; ++i) {
    shapes.push_back(draw_shape(1 + i / 2, 100'000));
  }
  if (huge) shapes.push_back({kHugeLength});
  return shapes;
}

std::vector<Number> fitting(DType dtype, std::vector<Number> numbers) {
  std::erase_if(numbers, [&](const Number& number) { return !number.fits(dtype); });
  return numbers;
}

void add_absence_factors(Probes& probes) {
  for (size_t i = 0; i < probes.op.inputs.size(); ++i) {
    if (!probes.op.inputs[i].optional) continue;
    probes.add_factor(Factor{[i](Probe& probe) {
      if (i < probe.inputs.size()) probe.inputs[i] = {};
    }});
  }
}

void transpose_plants(Pattern& pattern) {
  for (PlantedValue& plant : pattern.plants) {
    if (plant.spans.size() == 1) plant.spans.emplace(plant.spans.begin());
    std::ranges::reverse(plant.spans);
  }
}

std::vector<std::pair<std::string, double>> special_floats(DType dtype) {
  if (!is_float(dtype)) return {};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<std::pair<std::string, double>> specials = {
      {"nan", std::numeric_limits<double>::quiet_NaN()},
      {"infinity", kInfinity},
      {"minus_infinity", -kInfinity},
      {"zero", 0.0},
      {"minus_zero", -0.0},
      {"subnormal", 0.75 * power_of_two(format_of(dtype).min_exponent)}};
  std::erase_if(specials, [&](const auto& special) { return !Number(special.second).fits(dtype); });
  return specials;
}

std::vector<PlantedValue> at_the_ends(Number value) {
  return {{value, {0, 0}}, {value, {-1, -1}}, {value, {-3, -3}}, {value, {1, 64}}};
}

Pattern near_integer_edges(DType dtype) {
  std::vector<Number> points = {0, integer_min(dtype), integer_max(dtype)};
  for (const int bits : {7, 8, 11, 15, 16, 24, 31, 32, 53}) {
    points.insert(points.end(), {int64_t{1} << bits, -(int64_t{1} << bits)});
  }
  return Pattern::near(fitting(dtype, points));
}

void probe_alike_inputs(Probes& probes) {
  const Operator& op = probes.op;
  const auto add = [&](const std::string& label, const Dims& shape,
                       const std::optional<Pattern>& data = {}) -> Probe& {
    Probe probe{label};
    for (const Parameter& parameter : op.inputs) {
      probe.inputs.push_back({shape, parameter.dtypes.empty() ? data : std::nullopt});
    }
    if (op.inputs.empty() && op.has_attribute("shape")) {
      probe.attributes["shape"] = shape_text(shape);
    }
    return probes.add(std::move(probe));
  };
  add("round", kRoundShape);
  add("ragged", kRaggedShape).vary_placement = true;
  // The cost of an unknown operator may grow with the square of an extent.
  for (const Dims& shape : probes.any_shapes()) {
    if (std::ranges::all_of(shape, [](int64_t n) { return n > 0 && n <= 1025; })) add("", shape);
  }
  add("", {2, 3, 37, 16});
  // Which values are valid is known only where the operator takes them all.
  if (!is_float(probes.dtype) || op.check_values) return;
  add("negative", kRaggedShape, Pattern::uniform(-4, -0.5));
  add("positive", kRaggedShape, Pattern::uniform(0.5, 4));
  add("large", kRaggedShape, Pattern::normal(0, 30));
  add("small", kRaggedShape, Pattern::normal(0, 0.01));
}

}  // namespace optest
