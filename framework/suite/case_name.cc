#include <algorithm>
#include <utility>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/suite/aten_case.h"
#include "optest/suite/call_recipe.h"
#include "optest/suite/case.h"

namespace optest {
namespace {

std::string compact(std::string text) {
  constexpr size_t kLongest = 60;
  std::erase(text, ' ');
  if (text.size() <= kLongest) return text;
  return fmt::format("{}..{:08x}", text.substr(0, 24), stable_hash(text) >> 32);
}

// One text if the inputs agree, and otherwise one for each. Nothing if all are `usual`.
template <class Describe>
std::string per_input(const Case& test, const std::string& usual, Describe describe) {
  std::vector<std::string> texts;
  texts.reserve(test.inputs.size());
  for (const CaseInput& input : test.inputs) {
    texts.push_back(input.spec ? describe(input, *input.spec) : "none");
  }
  while (!texts.empty() && texts.back() == "none") texts.pop_back();

  const auto says_nothing = [&](const std::string& text) {
    return text == usual || text == "none";
  };
  if (std::ranges::all_of(texts, says_nothing)) return "";
  const bool agree = std::ranges::count(texts, texts.front()) == std::ssize(texts);
  return compact(agree ? texts.front() : join(texts, ","));
}

std::string stored_text(const StoredValues& stored) {
  if (!stored.file) return "stored";
  TensorFile file = *stored.file;
  file.path = file.path.filename();
  return file.text();
}

std::string data_text(const CaseInput& input, const TensorSpec& /*spec*/) {
  if (input.stored.present()) return stored_text(input.stored);
  return input.pattern ? input.pattern->text() : "usual";
}

std::string shapes_text(const Case& test) {
  const std::string shapes = per_input(
      test, "", [](const CaseInput&, const TensorSpec& spec) { return shape_text(spec.shape); });
  // One shape stands for the required inputs, so any more must show.
  const auto given =
      std::ranges::count_if(test.inputs, [](const CaseInput& in) { return in.spec.has_value(); });
  const bool one_for_all = shapes.find(',') == std::string::npos && !is_pytorch_case(test);
  return one_for_all && std::cmp_not_equal(given, test.op->required_inputs())
             ? fmt::format("{}@{}", given, shapes)
             : shapes;
}

void add_tiling(const npu::Tiling& tiling, std::vector<std::string>& parts) {
  if (!tiling.view.empty()) parts.push_back("view=" + shape_text(tiling.view));
  if (!tiling.tile.empty()) parts.push_back("tile=" + shape_text(tiling.tile));
  if (const auto& cube = tiling.cube) {
    parts.push_back(fmt::format("tile={}:{}x{}:{}x{}:{}", cube->m.l0, cube->m.l1, cube->k.l0,
                                cube->k.l1, cube->n.l0, cube->n.l1));
  }
  if (tiling.split_k != 0) parts.push_back(fmt::format("split_k={}", tiling.split_k));
  if (tiling.cores != 0) parts.push_back(fmt::format("cores={}", tiling.cores));
  if (tiling.buffers != 0) parts.push_back(fmt::format("buffers={}", tiling.buffers));
}

}  // namespace

void name_case(Case& test) {
  if (test.recipe) {
    test.name = printable(test.op->name + "/" + test.recipe->text());
    return;
  }
  std::vector<std::string> parts = {test.op->name};
  AttributeTexts attributes = test.attributes;
  for (auto& [name, value] : attributes) {
    if (!is_pytorch_case(test)) break;
    std::erase_if(value, [](char c) { return c == '"' || c == '[' || c == ']'; });
    if (value.starts_with("torch.")) value.erase(0, value.find('.') + 1);
  }
  if (test.inputs.empty()) {
    for (const char* name : {"dtype", "shape"}) {
      if (auto entry = attributes.extract(name)) parts.push_back(compact(entry.mapped()));
    }
  } else {
    parts.push_back(per_input(test, "", [](const CaseInput&, const TensorSpec& spec) {
      return std::string(name_of(spec.dtype));
    }));
    parts.push_back(shapes_text(test));
  }
  for (const auto& [name, value] : attributes) parts.push_back(name + "=" + compact(value));
  parts.push_back(per_input(test, "usual", data_text));
  parts.push_back(per_input(test, "dense", [](const CaseInput& input, const TensorSpec&) {
    return input.placement.text();
  }));
  if (test.output.text() != "dense") parts.push_back("out=" + test.output.text());
  for (size_t i = 1; i <= test.more_outputs.size(); ++i) {
    const CaseOutput& output = test.more_outputs[i - 1];
    const std::string text = output.absent ? "none" : output.placement.text();
    if (text != "dense") parts.push_back(fmt::format("out.{}={}", test.op->output_name(i), text));
  }
  if (test.in_place) parts.emplace_back("in_place");
  add_tiling(test.tiling, parts);
  if (test.method) parts.emplace_back(kMethodNames[*test.method]);
  if (test.expected_refusal) {
    parts.push_back(fmt::format("refuses={}", kCauseNames[*test.expected_refusal]));
  }
  parts.push_back(test.label);
  std::erase(parts, "");
  test.name = join(parts, "/");
  std::ranges::replace(test.name, '\n', ' ');
  test.name = printable(test.name);
}

}  // namespace optest
