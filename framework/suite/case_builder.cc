#include "optest/suite/case_builder.h"

#include <algorithm>
#include <cmath>

#include "optest/base/text.h"
#include "optest/io/stated_type.h"
#include "optest/op/registry.h"
#include "optest/suite/aten_case.h"
#include "optest/suite/golden.h"
#include "optest/suite/readers.h"
#include "optest/suite/tiling_text.h"
#include "optest/tensor/limits.h"

namespace optest {
namespace {

constexpr int kMaxTags = 256;
constexpr int kMaxValues = 4'000'000;

void require_few_values(const pb::Operand& operand, const Place& place) {
  if (operand.values_size() <= kMaxValues) return;
  place.fail("values", 0, fmt::format("are more than the limit of {}; use a file", kMaxValues));
}

std::optional<Pattern> pattern_of(const std::string& text) {
  if (lowercase(trim(text)) == "usual") return std::nullopt;
  return Pattern::parse(text);
}

int at_least(int value, int least) {
  if (value < least) throw Error("{} is less than {}", value, least);
  return value;
}

}  // namespace

template <class Values, class Parse>
void CaseBuilder::pick(const Place& place, const char* field, const Values& values, Parse parse) {
  if (values.empty()) return;
  const int index = combinations_->choose(values.size());
  place.at(field, index, [&] { parse(values[index]); });
}

template <class Parse>
void CaseBuilder::pick_per_input(const char* field,
                                 const google::protobuf::RepeatedPtrField<std::string>& values,
                                 size_t inputs, Parse parse) {
  pick(place_, field, values, [&](const std::string& text) {
    const std::vector<std::string> entries = split(text, ',');
    if (entries.size() != 1 && entries.size() != inputs) {
      throw Error("'{}' has {} entries; give one for all inputs, or one for each of the {}", text,
                  entries.size(), inputs);
    }
    for (size_t i = 0; i < inputs; ++i) {
      parse(i, entries[entries.size() == 1 ? 0 : i], entries.size() == 1);
    }
  });
}

Case CaseBuilder::build(Combinations& combinations) {
  combinations_ = &combinations;
  Case test = start_case();
  test.label = message_.name();
  test.file = file_;
  test.line = place_.line();
  if (message_.tag_size() > kMaxTags) {
    place_.fail("tag", 0, fmt::format("there are more than the limit of {}", kMaxTags));
  }
  for (const std::string& tag : message_.tag()) test.tags.emplace_back(trim(tag));
  const bool from_golden = !message_.golden().empty();
  if (from_golden &&
      !(message_.shape().empty() && message_.dtype().empty() && message_.data().empty())) {
    place_.fail("golden", 0, "gives the shapes, types and data, so the case must not");
  }
  read_judging(test);
  test.calls = message_.calls();
  if (is_pytorch_case(test)) {
    read_aten_inputs(test);
  } else if (test.op->inputs.empty()) {
    read_generator(test);
  } else {
    read_inputs(test, from_golden);
  }
  read_attributes(test);
  read_outputs(test);
  read_tiling(test.tiling);
  if (from_golden && test.inputs.empty() && test.label.empty()) test.label = "golden";
  name_case(test);
  return test;
}

Case CaseBuilder::start_case() {
  Case test;
  pick(place_, "op", message_.op(), [&](const std::string& name) {
    test.op = name.starts_with(kAtenPrefix) ? &pytorch_operator(name) : &Registry::global()[name];
  });
  pick(place_, "golden", message_.golden(), [&](const std::string& text) {
    std::vector<Case>& goldens = goldens_[{text, test.op}];
    if (goldens.empty()) {
      goldens = read_goldens(TensorFile::parse(text, file_.parent_path()), test.op);
    }
    test = goldens[combinations_->choose(static_cast<int>(goldens.size()))];
  });
  if (test.op == nullptr) place_.fail("op", 0, "is missing");
  return test;
}

void CaseBuilder::read_attributes(Case& test) {
  if (attribute_entries_.empty()) {
    std::map<std::string, std::vector<int>> entries;
    for (int i = 0; i < message_.attr_size(); ++i) {
      AttributeTexts one;
      place_.at("attr", i, [&] { add_attribute_text(one, message_.attr(i)); });
      entries[one.begin()->first].push_back(i);
    }
    attribute_entries_ = std::move(entries);
  }
  for (const auto& entry : attribute_entries_) {
    const int i = entry.second[combinations_->choose(static_cast<int>(entry.second.size()))];
    place_.at("attr", i, [&] {
      add_attribute_text(test.attributes, message_.attr(i));
      if (is_pytorch_case(test)) return;  // only PyTorch knows its attributes
      const AttributeSpec& spec = test.op->attribute(entry.first);
      if (!test.expected_refusal) spec.parse(test.attributes[entry.first]);
    });
  }
}

// Without inputs, the case's type and shape are the operator's attributes.
void CaseBuilder::read_generator(Case& test) {
  pick(place_, "dtype", message_.dtype(),
       [&](const std::string& text) { test.attributes["dtype"] = name_of(parse_dtype(text)); });
  if (test.op->has_attribute("dtype")) test.attributes.try_emplace("dtype", "float32");
  pick(place_, "shape", message_.shape(), [&](const std::string& text) {
    test.attributes[test.op->attribute("shape").name] = shape_text(parse_shape(text));
  });
  if (!message_.input().empty()) place_.fail("input", 0, test.op->name + " has no inputs");
  if (!message_.data().empty()) place_.fail("data", 0, test.op->name + " has no inputs");
  if (!message_.layout().empty()) place_.fail("layout", 0, test.op->name + " has no inputs");
}

void CaseBuilder::read_aten_inputs(Case& test) {
  if (!message_.golden().empty() || !message_.output().empty() || !message_.in_place().empty() ||
      test.expected_refusal) {
    place_.fail("op", 0, "an ATen operator takes no golden, output, in_place or expect_error");
  }
  if (message_.input().empty() && message_.shape().empty()) return;
  read_inputs(test, false);
  for (int i = 0; i < std::ssize(test.inputs); ++i) {
    if (i >= message_.input_size() || message_.input(i).name().empty() || !test.inputs[i].spec) {
      place_.fail("op", 0, R"(each input needs a shape and its argument's name, as name: "self")");
    }
    test.inputs[i].name = message_.input(i).name();
  }
}

void CaseBuilder::read_inputs(Case& test, bool from_golden) {
  const Operator& op = *test.op;
  const size_t required = op.required_inputs();
  place_.at("input", 0, [&] { require_few_inputs(message_.input_size()); });
  std::vector<std::optional<Dims>> shapes(
      std::max<size_t>(message_.input_size(), test.inputs.size()));
  std::vector<bool> left_out;
  pick(place_, "shape", message_.shape(), [&](const std::string& text) {
    std::vector<std::string> entries = split(text, ',');
    require_few_inputs(entries.size());
    if (entries.size() == 1) {
      entries.resize(std::max(required, shapes.size()), std::string(entries[0]));
    }
    shapes.resize(std::max(shapes.size(), entries.size()));
    for (size_t i = 0; i < entries.size(); ++i) {
      left_out.push_back(lowercase(entries[i]) == "none");
      if (!left_out.back()) shapes[i] = parse_shape(entries[i]);
    }
  });
  if (shapes.empty()) place_.fail("shape", 0, "is missing");
  const size_t count = shapes.size();
  test.inputs.resize(count);
  left_out.resize(count);

  std::vector<std::optional<DType>> dtypes(count);
  DType data_type = op.dtypes.front();
  pick_per_input("dtype", message_.dtype(), count,
                 [&](size_t i, const std::string& text, bool shared) {
                   if (shared) {
                     data_type = parse_dtype(text);
                   } else if (!left_out[i]) {
                     dtypes[i] = parse_dtype(text);
                   }
                 });
  // One pattern for all means the data inputs: it would make no valid index.
  pick_per_input(
      "data", message_.data(), count, [&](size_t i, const std::string& text, bool shared) {
        const bool data = op.parameter(i).dtypes.empty() || op.parameter(i).usually_data_type;
        if (data || !shared) test.inputs[i].pattern = pattern_of(text);
      });
  pick_per_input("layout", message_.layout(), count, [&](size_t i, const std::string& text, bool) {
    test.inputs[i].placement.arrangement = kArrangementNames.parse(text);
  });

  for (size_t i = 0; i < count; ++i) {
    CaseInput& input = test.inputs[i];
    const int index = static_cast<int>(i);
    const bool detailed = index < message_.input_size();
    const Place place = detailed ? place_.child("input", index) : place_;
    if (message_.dtype_size() > 0 && !dtypes[i]) dtypes[i] = op.usual_type(i, data_type);
    if (detailed && !message_.input(index).name().empty() && !is_pytorch_case(test)) {
      place.fail("name", 0, "serves ATen operators; the inputs of others go by position");
    }
    if (detailed) read_input(message_.input(index), place, input, shapes[i], dtypes[i]);
    if (const std::optional<Dims>& shape = shapes[i]) {
      input.spec = {dtypes[i].value_or(op.usual_type(i, data_type)), *shape};
    }
    if (!input.spec) {
      if (!left_out[i] && !from_golden) place.fail("shape", 0, "is missing");
      continue;
    }
    const TensorSpec& spec = *input.spec;
    place.at("strides", 0, [&] { input.placement.layout_of(spec.shape); });
    place.at("data", 0, [&] {
      if (input.pattern) input.pattern->check(spec.dtype);
    });
  }
}

void CaseBuilder::read_input(const pb::Operand& operand, const Place& place, CaseInput& input,
                             std::optional<Dims>& shape, std::optional<DType>& dtype) {
  pick(place, "shape", operand.shape(),
       [&](const std::string& text) { shape = parse_shape(text); });
  pick(place, "dtype", operand.dtype(),
       [&](const std::string& text) { dtype = parse_dtype(text); });
  pick(place, "data", operand.data(),
       [&](const std::string& text) { input.pattern = pattern_of(text); });
  require_few_values(operand, place);
  if (!operand.values().empty()) {
    input.pattern = {Pattern::Kind::kValues, {operand.values().begin(), operand.values().end()}};
    const Dims filled = shape.value_or(Dims{operand.values_size()});
    shape = filled;
    if (element_count(filled) != operand.values_size()) {
      place.fail("values", 0,
                 fmt::format("{} values don't fill the shape {}", operand.values_size(),
                             shape_text(filled)));
    }
  }
  pick(place, "file", operand.file(), [&](const std::string& text) {
    TensorFile file = TensorFile::parse(text, file_.parent_path());
    if (dtype) file = expecting_type(file, *dtype);
    const TensorSpec held = file.spec();
    const TensorSpec asked{dtype.value_or(held.dtype), shape.value_or(held.shape)};
    if (held != asked) throw Error("{} holds {}, not {}", file.text(), held.text(), asked.text());
    dtype = held.dtype;
    shape = held.shape;
    input.stored.file = std::move(file);
  });
  read_placement(operand, place, input.placement);
}

void CaseBuilder::read_placement(const pb::Operand& operand, const Place& place,
                                 Placement& placement) {
  pick(place, "layout", operand.layout(),
       [&](const std::string& text) { placement.arrangement = kArrangementNames.parse(text); });
  pick(place, "strides", operand.strides(), [&](const std::string& text) {
    const Dims strides = parse_dims(text);
    require_modest(strides);
    placement.strides = strides;
  });
  pick(place, "offset", operand.offset(), [&](int64_t offset) {
    if (offset < 0) throw Error("can't be negative");
    require_modest(Dims{offset});
    placement.offset = offset;
  });
}

void CaseBuilder::read_outputs(Case& test) {
  const Operator& op = *test.op;
  if (std::cmp_greater(message_.output_size(), op.output_count())) {
    std::vector<std::string> names;
    names.reserve(op.output_count());
    for (size_t i = 0; i < op.output_count(); ++i) names.push_back(op.output_name(i));
    place_.fail("output", static_cast<int>(op.output_count()),
                fmt::format("is given {} times, but {} has {}: {}", message_.output_size(), op.name,
                            op.output_count(), join(names, ", ")));
  }
  for (int i = 0; i < message_.output_size(); ++i) {
    read_output(message_.output(i), place_.child("output", i), i, test);
  }
  pick(place_, "in_place", message_.in_place(), [&](bool in_place) { test.in_place = in_place; });
  if (test.in_place && test.output.text() != Placement().text()) {
    place_.fail("in_place", 0,
                "the output then lies where the first input does, and has no layout of its own");
  }
}

void CaseBuilder::read_output(const pb::Operand& operand, const Place& place, size_t index,
                              Case& test) {
  const Operator& op = *test.op;
  const std::string what = output_phrase(op, index);
  for (size_t other = 0; other < op.output_count(); ++other) {
    if (other == index || operand.name() != op.output_name(other)) continue;
    place.fail("name", 0, fmt::format("outputs go by position, and this is the {}", what));
  }
  CaseOutput output = test.output_at(index);
  read_placement(operand, place, output.placement);
  if (op.input_written_by(index) && output.placement.text() != Placement().text()) {
    place.fail("layout", 0,
               fmt::format("the {} is an argument, and lies where that input does", what));
  }
  pick(place, "file", operand.file(), [&](const std::string& text) {
    output.expected.file = TensorFile::parse(text, file_.parent_path());
    // The output's type is not known yet, and any narrow one shows whether the file can be read.
    TensorFile trial = *output.expected.file;
    trial.dtype_hint = DType::kFloat8E5M2;
    trial.spec();
  });
  require_few_values(operand, place);
  if (!operand.values().empty()) {
    output.expected.tensor = Tensor::from(DType::kFloat64, {operand.values_size()},
                                          {operand.values().begin(), operand.values().end()});
  }
  constexpr const char* kFollows = "follows from the operator, so an output has none";
  pick(place, "shape", operand.shape(), [&](const std::string& text) {
    if (lowercase(trim(text)) != "none") throw Error("{}", kFollows);
    if (index == 0 || !op.outputs[index].optional) throw Error("the {} can't be left out", what);
    output.absent = true;
  });
  if (!operand.dtype().empty()) place.fail("dtype", 0, kFollows);
  if (!operand.data().empty()) place.fail("data", 0, kFollows);
  test.set_output(index, std::move(output));
}

void CaseBuilder::read_tiling(npu::Tiling& tiling) {
  pick(place_, "view", message_.view(), [&](const std::string& text) {
    tiling.view = parse_dims(text);
    require_modest(tiling);
  });
  pick(place_, "tile", message_.tile(), [&](const std::string& text) {
    parse_tile(text, tiling);
    require_modest(tiling);
  });
  pick(place_, "split_k", message_.split_k(),
       [&](int parts) { tiling.split_k = at_least(parts, -1); });
  pick(place_, "cores", message_.cores(), [&](int cores) { tiling.cores = at_least(cores, 0); });
  pick(place_, "buffers", message_.buffers(), [&](int buffers) {
    if (buffers > 2) throw Error("is 1 or 2, or 0 for the kernel's choice");
    tiling.buffers = at_least(buffers, 0);
  });
}

void CaseBuilder::read_judging(Case& test) {
  if (!message_.method().empty()) {
    test.method = place_.at("method", 0, [&] { return kMethodNames.parse(message_.method()); });
  }
  if (!message_.expect_error().empty()) {
    test.expected_refusal =
        place_.at("expect_error", 0, [&] { return kCauseNames.parse(message_.expect_error()); });
  }
  const pb::Thresholds& given = message_.thresholds();
  const auto add = [&](Criterion criterion, bool present, double value) {
    if (!present) return;
    if (!std::isfinite(value) || (value < 0 && criterion != Criterion::kDiff4)) {
      place_.child("thresholds")
          .fail(std::string(kCriterionNames[criterion]), 0, "must be finite and not negative");
    }
    test.thresholds.push_back({criterion, value});
  };
  add(Criterion::kDiff1, given.has_diff1(), given.diff1());
  add(Criterion::kDiff2, given.has_diff2(), given.diff2());
  add(Criterion::kDiff3, given.has_diff3(), given.diff3());
  add(Criterion::kDiff3Absolute, given.has_diff3_2(), given.diff3_2());
  add(Criterion::kDiff4, given.has_diff4(), given.diff4());
}

}  // namespace optest
