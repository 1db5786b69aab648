#include "optest/ops/reduce/probes.h"

#include <algorithm>
#include <utility>

#include "optest/op/rare_shapes.h"
#include "optest/ops/reduce/line_data.h"

namespace optest::reduce {
namespace {

class Prober {
 public:
  Prober(Probes& probes, const Probing& probing)
      : probes_(probes), probing_(probing), op_(probes.op) {}

  void add_all() {
    add("round", kRoundShape).vary_placement = true;
    add("ragged", kRaggedShape).vary_placement = true;
    add_shapes();
    if (op_.has_attribute("axis")) add_axes();
    add_weights();
    add_values(kRaggedShape, Which::kAll);
    add_values({9, 1025}, Which::kAll);
    for (const Dims& shape : {kRoundShape, Dims{9, 7}, Dims{5, 8193}}) {
      add_values(shape, Which::kCrossed);
    }
    add_values({5, kLongLength}, Which::kFewest);
    // A single line is spread over the cores. Its halves cancel, so a narrow partial sum shows.
    add_values({kLongLength}, Which::kFewest);
    if (is_float(probes_.dtype) && !probing_.multiplies) {
      add("rising", {kLongLength}, {}, Pattern::arange(-0.5, 1.003 / kLongLength));
    }
    for (const int64_t length : probes_.lengths()) {
      add("", {3, length});
      add("", {length, 3});
      add_values({5, length}, length > 2049 ? Which::kFewest : Which::kCrossed);
    }
    if (probes_.deep) add_values({5, 8193}, Which::kAll);
    for (const AttributeTexts& variant : probing_.variants) {
      for (const Dims& shape : {kRaggedShape, Dims{9, 7}, Dims{9, 1025}}) add("", shape, variant);
      add("small", kRaggedShape, variant, Pattern::normal(0, 1e-3));
      for (const char* axis : {"0", "0,2", "none"}) {
        if (op_.has_attribute("axis")) add("", {3, 5, 7}, variant).attributes["axis"] = axis;
      }
    }
    // A variance that is slightly off may hide behind the error of a large mean.
    if (probing_.squares) add("large_mean", {5, 20011}, {}, Pattern::normal(100, 1));
    for (const auto& [label, shape] : rare_shapes(probes_)) add(label, shape);
    add("long_axis", {3, 5, 1025}).vary_placement = true;
    if (op_.has_attribute("axis")) add_rare_axes();
    add("one_column", {kLongLength, 1});
    add("vocabulary", {2, kVocabulary});
    // Many short rows get a thread each, and so another kernel.
    for (const LineData& set : line_data(probes_.dtype, 19, probing_.multiplies)) {
      if (set.label == "nan" || set.label == "masked" || set.label == "ties") {
        add("short_rows_" + set.label, {1031, 19}, {}, set.pattern);
      }
    }
    add_factors();
    if (probes_.huge) {
      const int64_t rows = kHugeLength / 1024 + 1;
      add("huge", {rows, 1024});
    }
  }

 private:
  enum class Which : uint8_t { kAll, kCrossed, kFewest };

  Probe& add(const std::string& label, const Dims& shape, const AttributeTexts& attributes = {},
             std::optional<Pattern> data = {}) {
    // A product of random integers is zero, and one of many floats leaves the range.
    if (!data && probing_.multiplies && (!is_float(probes_.dtype) || element_count(shape) > 2048)) {
      const bool along_rows = attributes.empty() && shape.back() <= 1025 && is_float(probes_.dtype);
      if (!along_rows) {
        data = line_data(probes_.dtype, std::max<int64_t>(shape.back(), 1), true).front().pattern;
      }
    }
    Probe probe{label, {{shape, data}}, attributes};
    probe.inputs.resize(probing_.inputs_like_x, {shape, data});
    probe.inputs.resize(op_.inputs.size(), {Dims{shape.back()}});
    return probes_.add(std::move(probe));
  }

  void add_factors() {
    probes_.add_factor(probing_.variants);
    if (op_.has_attribute("keepdims")) {
      probes_.add_factor(std::vector<AttributeTexts>{{{"keepdims", "true"}}});
    }
    add_absence_factors(probes_);
    if (!op_.has_attribute("axis")) return;
    // The lines of the ragged shape, along other axes of another one.
    const auto along = [](const char* axis, const Dims& shape) -> Variation {
      return [axis, shape](Probe& probe) {
        ProbeInput& x = probe.inputs[0];
        // Summed across rows, the greatest numbers would overflow in every output.
        if (probe.label == "lowest" && shape.back() == kRaggedShape.back()) return;
        if (x.shape != kRaggedShape || !probe.attributes.emplace("axis", axis).second) return;
        x.shape = shape;
        if (x.data && shape.back() != kRaggedShape.back()) transpose_plants(*x.data);
      };
    };
    Factor axes = {along("0", {173, 41}), along("1", {3, 173, 41})};
    // More factors would take a product out of the range.
    if (op_.attribute("axis").kind == AttributeKind::kAxes && !probing_.multiplies) {
      axes.insert(axes.end(), {along("0,2", {3, 41, 173}), along("none", kRaggedShape)});
    }
    probes_.add_factor(std::move(axes));
  }

  void add_shapes() {
    for (const Dims& shape : std::vector<Dims>{{9, 1},
                                               {9, 2},
                                               {173, 41},
                                               {9, 7},
                                               {173},
                                               {1, 173},
                                               {33, 511},
                                               {9, 1025},
                                               {0, 7},
                                               {9, 0},
                                               {5, 8193},
                                               {5, kLongLength},
                                               {kManyRows, 3},
                                               {131, 2053},
                                               {3, 2, 5, 2, 7}}) {
      add("", shape).vary_placement = shape.size() == 1;
    }
    // Kernels choose among paths by the length, so no two octaves go without one.
    for (const int64_t length : Dims{29, 101, 773, 4096, kManyDivisors, 20011}) {
      add("", {5, length});
      add_values({5, length}, Which::kFewest);
    }
    add("", {3, 5, 7}).vary_placement = true;
    for (size_t i = 0; probes_.deep && i < 2 * kMaxRank; ++i) {
      const Dims shape = probes_.draw_shape(1 + i / 2, 100'000);
      add("drawn", shape);
      if (op_.has_attribute("axis")) {
        add("drawn", shape, {{"axis", std::to_string(probes_.draw(0, std::ssize(shape) - 1))}});
      }
    }
  }

  void add_axes() {
    const std::vector<std::pair<Dims, const char*>> calls = {
        {kRaggedShape, "0"},
        {kRaggedShape, "1"},
        {{3, 5, 7}, "0"},
        {{3, 5, 7}, "1"},
        {{3, 5, 7}, "-2"},
        {{3, 5, 7}, "-3"},
        {{7, 7, 7}, "1"},
        {{3, 41, 173}, "1"},
        {kRoundShape, "0"},
        {{3, 2, 5, 2, 7}, "2"},
        {{2, 3, 5, 7}, "1"},
        {{2, 3, 5, 7}, "-2"},
        {{131, 2053}, "0"},
        {{173}, "0"},
        {{1, 173}, "0"},
        {{0, 7}, "0"},
        {{9, 0}, "0"},
        {{kManyRows, 3}, "0"},
        {{5, kLongLength}, "0"},
        // Refused, and so dropped, where the operator takes a single axis.
        {kRaggedShape, "none"},
        {{5, kLongLength}, "none"},
        {{3, 5, 7}, "0,2"},
        {{3, 5, 7}, "0,1"},
        {{3, 5, 7}, "-1,1"},
        {{3, 41, 173}, "1,2"},
        {{2, 3, 5, 7}, "0,2"},
        {{2, 3, 5, 7}, "1,3"},
        {{2, 3, 5, 7}, "0,2,3"},
        {{3, 2, 5, 2, 7}, "3,0,1"},
        {{3, 5, 7}, "0,1,2"}};
    for (const auto& [shape, axis] : calls) {
      add("", shape, {{"axis", axis}}).vary_placement = shape == kRaggedShape && axis[0] != '1';
      if (op_.has_attribute("keepdims") && element_count(shape) <= 210) {
        add("", shape, {{"axis", axis}, {"keepdims", "true"}});
      }
    }
    if (op_.has_attribute("keepdims")) add("", kRaggedShape, {{"keepdims", "true"}});
    for (const Dims& shape : {kRaggedShape, Dims{5, 8193}}) {
      for (LineData& set : line_data(probes_.dtype, shape[1], probing_.multiplies)) {
        if (!set.crossed) continue;
        if (shape == kRaggedShape && set.pattern.plants.empty() && !probing_.multiplies) {
          add(set.label, shape, {{"axis", "none"}}, set.pattern);
        }
        transpose_plants(set.pattern);
        add(set.label, {shape[1], shape[0]}, {{"axis", "0"}}, set.pattern);
      }
    }
  }

  // Libraries drop axes of extent 1 and merge the rest, then choose a kernel by where the reduced
  // axis lies, by its length and by the layout.
  void add_rare_axes() {
    const std::vector<std::pair<Dims, const char*>> with_ones = {
        {{1, 173}, "none"},       {{9, 1}, "none"},           {{9, 1}, "0"},
        {{1, 5, 1, 7, 1}, "1"},   {{1, 5, 1, 7, 1}, "2"},     {{1, 5, 1, 7, 1}, "3"},
        {{1, 5, 1, 7, 1}, "1,3"}, {{1, 5, 1, 7, 1}, "0,2,4"}, {{1, 5, 1, 7, 1}, "none"}};
    for (const auto& [shape, axis] : with_ones) add("unit_axes", shape, {{"axis", axis}});
    add("long_axis", {1025, 3, 5}, {{"axis", "0"}}).vary_placement = true;
    add("long_axis", {3, 1025, 5}, {{"axis", "1"}}).vary_placement = true;
    add("long_axis", {2, 1, 8193, 1, 3}, {{"axis", "2"}}).vary_placement = true;
    add("long_axis", {2, kLongLength, 2}, {{"axis", "1"}});
    add("high_rank", {2, 1, 3, 1, 8193}, {{"axis", "2"}});
    add("many_of_one", {257, 1, 257}, {{"axis", "1"}});
    if (probes_.deep) add("many_rows", {2, kMillionsOfRows}, {{"axis", "0"}});
  }

  void add_weights() {
    for (size_t i = probing_.inputs_like_x; i < op_.inputs.size(); ++i) {
      for (const Dims& shape : {kRaggedShape, Dims{9, 1025}}) {
        if (!op_.inputs[i].optional) continue;
        add("", shape).inputs[i] = {};
        add("", shape).inputs.resize(1);
      }
      for (const auto& [label, value] : special_floats(probes_.dtype)) {
        add(label, kRaggedShape).inputs[i].data =
            Pattern::normal(0, 1).with({{value, {0}}, {value, {-1}}});
      }
    }
  }

  void add_values(const Dims& shape, Which which) {
    for (const auto& [label, pattern, crossed] :
         line_data(probes_.dtype, shape.back(), probing_.multiplies)) {
      if (probing_.squares && label == "lowest" && probes_.dtype != DType::kFloat16) continue;
      const bool telling = label == "far_end" || label == "ones" || label == "negative" ||
                           label == "positive" || label == "nan";
      if (which == Which::kAll || (crossed && (which == Which::kCrossed || telling))) {
        add(label, shape, {}, pattern);
      }
    }
  }

  Probes& probes_;
  const Probing& probing_;
  const Operator& op_;
};

}  // namespace

void probe_lines(Probes& probes, const Probing& probing) { Prober(probes, probing).add_all(); }

}  // namespace optest::reduce
