// The calls that `check` tries on an elementwise operator.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optest/op/rare_shapes.h"
#include "optest/ops/elementwise/elementwise.h"
#include "optest/tensor/rounding.h"

namespace optest::elementwise {
namespace {

using enum DataSet::Extent;

// Cycles of pairwise coprime lengths, so that every value meets every other.
std::vector<Pattern> every_combination(std::vector<Number> values, size_t operands) {
  std::vector<Pattern> cycles;
  if (values.size() % 2 == 0) values.emplace_back(1);
  for (size_t i = 0; i < operands; ++i) {
    cycles.push_back(Pattern::cycle(values));
    values.emplace_back(1);
  }
  return cycles;
}

// `odd` for each operand in turn, and `rest` for the others.
void add_in_turn(DataSets& sets, const std::string& label, const Pattern& odd,
                 const std::vector<Pattern>& rest, DataSet::Extent extent) {
  for (size_t i = 0; i < rest.size(); ++i) {
    sets.push_back({label, rest, extent});
    sets.back().data[i] = odd;
  }
}

Pattern near_hard_points(const Description& description, DType dtype) {
  // Where branches are usually cut, and where exp(x) and exp(2x) overflow.
  std::vector<double> magnitudes = {0, 0.5, 1, 2, 5.545, 10, 11.09, 20, 44.36, 88.7228};
  magnitudes.insert(magnitudes.begin(), description.hard_points.begin(),
                    description.hard_points.end());
  std::vector<Number> points;
  for (const double x : magnitudes) {
    if (x <= format_of(dtype).max) points.insert(points.end(), {x, -x});
  }
  return Pattern::near(points);
}

DataSets float_data(const Description& description, DType dtype, size_t operands) {
  const NumberFormat& format = format_of(dtype);
  const double least_normal = power_of_two(format.min_exponent);
  const double least = ulp_at(0, format);
  const Pattern tame = Pattern::uniform(0.5, 4);
  const std::vector<Pattern> all_tame(operands, tame);
  DataSets sets = {
      {"positive", {tame}},
      {"negative", {Pattern::uniform(-4, -0.5)}},
      {"both_signs", {Pattern::normal(0, 2)}, kLong},
      {"hard_points", {near_hard_points(description, dtype)}, kLong},
      {"magnitudes", {Pattern::spread(0x1p-14, 0x1p15)}, kLong},
      {"special", every_combination(edge_values(dtype), operands), operands > 2 ? kLong : kRagged},
      // Whole tensors of one kind, so that the few elements of a tail are of that kind too.
      {"large", {Pattern::log_uniform(90, 6e4)}},
      {"large", {Pattern::log_uniform(-6e4, -90)}},
      {"small", {Pattern::spread(0x1p-14, 0x1p-9)}},
      {"subnormal", {Pattern::spread(least, 4 * least_normal)}},
      {"zeros", {Pattern::mix({0.0, -0.0})}},
      {"minus_zero", {Pattern::constant(-0.0)}},
  };
  const std::vector<Pattern> any_bits(operands, Pattern::bits());
  if (is_low_precision(dtype)) {
    add_in_turn(sets, "every_pattern", Pattern::every(), any_bits, kLong);
  } else {
    sets.push_back({"every_exponent", any_bits, kLong});
    sets.push_back({"wide", {Pattern::uniform(-110, 110)}, kLong});
    add_in_turn(sets, "whole_and_half", Pattern::arange(-516, 1.0 / 64), all_tame, kLong);
  }
  for (const auto& [label, value] : special_floats(dtype)) {
    add_in_turn(sets, label, tame.with(at_the_ends(value)), all_tame, kRagged);
  }
  if (operands < 2 && dtype == DType::kFloat32) {
    // Rounding by the bits turns those at either end of the range into other things.
    for (const uint32_t first : {0x7F7FFF00U, 0x7FFFF000U}) {
      sets.push_back({"every_nan", {{Pattern::Kind::kEvery, {first}}}});
    }
  }
  if (operands < 2) return sets;
  sets.push_back({"close", {Pattern::near({1, -1})}});
  sets.push_back({"huge", {Pattern::spread(format.max / 1024, format.max)}});
  // A scalar operand often has a path of its own, and some values have theirs.
  for (const double b :
       {0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, 3.0, 0.75 * least_normal, HUGE_VAL, std::nan("")}) {
    sets.push_back({"scalar", {Pattern::special(), Pattern::constant(b), tame}, kScalarSecond});
  }
  // A cache of compiled graphs may print a scalar into its key, with too few digits.
  for (const double b : {1e-7, 3e-7}) {
    sets.push_back(
        {"close_scalars", {Pattern::normal(0, 1e-6), Pattern::constant(b), tame}, kScalarSecond});
  }
  return sets;
}

DataSets integer_data(DType dtype, size_t operands) {
  if (dtype == DType::kBool) return {{"", {Pattern::bits()}}};
  const auto top = static_cast<double>(integer_max(dtype));
  DataSets sets = {
      {"small", {Pattern::uniform(is_signed(dtype) ? -8 : 0, 9)}},
      {"magnitudes", {Pattern::spread(1, top)}},
      {"edges", {near_integer_edges(dtype)}, kLong},
      {"extremes", every_combination(edge_values(dtype), operands)},
      {"greatest", {Pattern::near({integer_max(dtype)})}},
      {"least", {Pattern::near({integer_min(dtype)})}},
  };
  if (bits_of(dtype) <= 16) {
    add_in_turn(sets, "every_pattern", Pattern::every(), {operands, Pattern::bits()}, kLong);
  }
  if (operands >= 2) {
    for (const Number& b : {Number(1), Number(integer_max(dtype))}) {
      sets.push_back({"scalar", {Pattern::special(), Pattern::constant(b)}, kScalarSecond});
    }
  }
  return sets;
}

// A narrow type may lack values that the usual data has, such as infinity.
bool are_of_type(const std::vector<Pattern>& patterns, DType dtype) {
  try {
    for (const Pattern& pattern : patterns) pattern.check(dtype);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<AttributeTexts> every_choice(const Description& description) {
  std::vector<AttributeTexts> variants = {{}};
  for (const AttributeSpec& spec : description.attributes) {
    for (const std::string& choice : spec.choices) {
      if (choice != spec.default_text) variants.push_back({{spec.name, choice}});
    }
  }
  return variants;
}

class Prober {
 public:
  Prober(const Description& description, Probes& probes)
      : description_(description), probes_(probes), inputs_(description.inputs) {}

  void add_all() {
    const std::vector<AttributeTexts> variants =
        description_.variants ? description_.variants(probes_.dtype) : every_choice(description_);
    attributes_ = variants.front();
    // A fast path for whole tiles or for one axis may forget to ask about strides and addresses.
    add("round", {kRoundShape}).vary_placement = true;
    add("ragged", {kRaggedShape}).vary_placement = true;
    for (const Dims& shape : probes_.any_shapes()) {
      add("", {shape}).vary_placement = shape == Dims{8193};
    }
    add("", {{3, 5, 7}}).vary_placement = true;
    if (inputs_.size() > 1) add_broadcasts();
    add_absences();
    add_absence_factors(probes_);
    for (const AttributeTexts& variant : variants) {
      attributes_ = variant;
      add("ragged", {kRaggedShape});
      // Where there are many variants, the others get only the data that spans the whole range.
      add_values(probes_.deep || variants.size() <= 4 || &variant == &variants.front());
    }
    attributes_ = variants.front();
    for (const auto& [label, shape] : rare_shapes(probes_)) add(label, {shape});
    // Broadcasting on alternate axes leaves none that a library can merge.
    if (inputs_.size() > 1) add("high_rank", {{2, 1, 3, 1, 1025}, {1, 2, 1, 3, 1}});
    if (inputs_.size() > 1) add_rare_broadcasts();
  }

 private:
  // The last shape and the last pattern serve the remaining inputs.
  Probe& add(const std::string& label, const std::vector<Dims>& shapes,
             const std::vector<Pattern>& data = {}) {
    Probe probe{label, {}, attributes_};
    size_t operand = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      probe.inputs.push_back({shapes[std::min(i, shapes.size() - 1)]});
      if (!data.empty() && inputs_[i].dtypes.empty()) {
        probe.inputs[i].data = data[std::min(operand++, data.size() - 1)];
      }
    }
    return probes_.add(std::move(probe));
  }

  void add_broadcasts() {
    const std::vector<std::pair<Dims, Dims>> pairs = {{kRaggedShape, {173}},
                                                      {kRaggedShape, {41, 1}},
                                                      {kRaggedShape, {}},
                                                      {{3, 5, 7}, {3, 1, 7}},
                                                      {{3, 5, 7}, {5, 1}},
                                                      {{3, 5, 7}, {1}},
                                                      {{7, 7}, {7, 1}},
                                                      {{2, 1, 5, 1}, {1, 3, 1, 7}},
                                                      {{3, 0, 5}, {1, 5}},
                                                      {{3, 2, 5, 2, 7}, {3, 1, 5, 1, 7}},
                                                      {{3, 2, 5, 2, 7}, {2, 1, 2, 1}},
                                                      {kRoundShape, {256}},
                                                      {{2, kLongLength}, {kLongLength}},
                                                      {{kManyRows, 3}, {kManyRows, 1}}};
    const auto in_turn = [&](const Dims& whole, const Dims& part) {
      for (size_t i = 0; i < inputs_.size(); ++i) {
        std::vector<Dims> shapes(inputs_.size(), whole);
        shapes[i] = part;
        add("broadcast", shapes).vary_placement = i == 1 && part == Dims{173};
      }
    };
    for (const auto& [whole, part] : pairs) in_turn(whole, part);
    for (int i = 0; probes_.deep && i < 12; ++i) {
      const Dims whole = probes_.draw_shape(probes_.draw(2, kMaxRank), 20'000);
      Dims part(whole.begin() + probes_.draw(0, 1), whole.end());
      for (int64_t& extent : part) extent = probes_.draw(0, 1) == 0 ? 1 : extent;
      in_turn(whole, part);
    }
    // Other pairings of the values could be invalid, such as the least integer over -1.
    if (is_float(probes_.dtype) || !probes_.op.check_values) add_broadcast_factor();
    // Scalar bounds are the usual way to call an operator with optional operands.
    if (inputs_.back().optional) add("broadcast", {kRaggedShape, {}});
  }

  void add_rare_broadcasts() {
    const std::vector<std::pair<Dims, Dims>> pairs = {
        {{kManyRows, 3}, {3}},  // a bias, with a block of the grid for each row
        {{7}, {1, 1, 7}},       // as many elements, and yet another rank
        {Dims(kMaxRank, 2), {2, 1, 2, 1, 2, 1, 2, 1}}};
    for (const auto& [whole, part] : pairs) {
      for (size_t i = 0; i < inputs_.size(); ++i) {
        std::vector<Dims> shapes(inputs_.size(), whole);
        shapes[i] = part;
        add("rare_broadcast", shapes);
      }
    }
  }

  void add_broadcast_factor() {
    Factor factor;
    for (const Dims& part : {Dims{173}, Dims{41, 1}, Dims{}}) {
      for (size_t i = 0; i < inputs_.size(); ++i) {
        factor.emplace_back([part, i](Probe& probe) {
          const auto is_whole = [](const ProbeInput& input) {
            return input.shape.value_or(kRaggedShape) == kRaggedShape;
          };
          std::optional<Dims>& shape = probe.inputs[i].shape;
          if (shape && std::ranges::all_of(probe.inputs, is_whole)) shape = part;
        });
      }
    }
    probes_.add_factor(std::move(factor));
  }

  void add_absences() {
    for (unsigned absent = 1; absent < 1U << inputs_.size(); ++absent) {
      bool legal = true;
      for (size_t i = 0; i < inputs_.size(); ++i) {
        legal &= inputs_[i].optional || (absent >> i & 1) == 0;
      }
      if (!legal) continue;
      for (const std::vector<Pattern>& data : {std::vector<Pattern>{}, {Pattern::special()}}) {
        Probe& probe = add("", {kRaggedShape}, data);
        for (size_t i = 0; i < inputs_.size(); ++i) {
          if ((absent >> i & 1) != 0) probe.inputs[i] = {};
        }
      }
    }
  }

  void add_values(bool all) {
    const DType dtype = probes_.dtype;
    const auto operands = static_cast<size_t>(
        std::ranges::count_if(inputs_, [](const Parameter& p) { return p.dtypes.empty(); }));
    DataSets sets =
        is_float(dtype) ? float_data(description_, dtype, operands) : integer_data(dtype, operands);
    if (description_.own_data) description_.own_data(sets, dtype, attributes_);
    for (const auto& [label, data, extent] : sets) {
      const bool spans = label.starts_with("every") || label == "magnitudes" ||
                         label == "special" || label == "ties" || label == "edges";
      if ((!all && !spans) || (is_narrow(dtype) && !are_of_type(data, dtype))) continue;
      if (extent == kScalarSecond) {
        const size_t second = inputs_.size() - operands + 1;
        add(label, {kRaggedShape}, data).inputs[second].shape = Dims{};
        if (is_float(dtype) && label == "scalar") {
          std::vector<Pattern> swapped = data;
          std::swap(swapped[0], swapped[1]);
          add(label, {kRaggedShape}, swapped).inputs[second - 1].shape = Dims{};
        }
        continue;
      }
      const bool is_long = extent == kLong && (all || label == "every_pattern");
      add(label, {is_long ? Dims{kLongLength} : kRaggedShape}, data);
      if (all && extent == kRagged && spans) add(label, {kRoundShape}, data);
      if (!probes_.deep || !all) continue;
      add(label, {probes_.draw_shape(2, 20'000)}, data).vary_placement = spans;
      if (extent == kLong) add(label, {{1031, 1021}}, data);
    }
  }

  const Description& description_;
  Probes& probes_;
  const std::vector<Parameter>& inputs_;
  AttributeTexts attributes_;
};

}  // namespace

void add_probes(const Description& description, Probes& probes) {
  Prober(description, probes).add_all();
}

}  // namespace optest::elementwise
