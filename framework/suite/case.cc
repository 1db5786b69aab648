#include "optest/suite/case.h"

#include <fmt/format.h>

namespace optest {

std::string Case::source() const {
  return line > 0 ? fmt::format("{}:{}", file.string(), line) : file.string();
}

std::vector<std::optional<TensorSpec>> Case::input_specs() const {
  std::vector<std::optional<TensorSpec>> specs;
  specs.reserve(inputs.size());
  for (const CaseInput& input : inputs) specs.push_back(input.spec);
  return specs;
}

CaseOutput Case::output_at(size_t index) const {
  if (index == 0) return {output, declared_output, expected};
  return index <= more_outputs.size() ? more_outputs[index - 1] : CaseOutput();
}

void Case::set_output(size_t index, CaseOutput given) {
  if (index == 0) {
    output = std::move(given.placement);
    declared_output = std::move(given.declared);
    expected = std::move(given.expected);
    return;
  }
  if (more_outputs.size() < index) more_outputs.resize(index);
  more_outputs[index - 1] = std::move(given);
}

std::vector<size_t> Case::absent_outputs() const {
  std::vector<size_t> absent;
  for (size_t i = 0; i < more_outputs.size(); ++i) {
    if (more_outputs[i].absent) absent.push_back(i + 1);
  }
  return absent;
}

std::optional<size_t> Case::input_under(size_t output_index) const {
  if (in_place && output_index == 0) return 0;
  return op != nullptr ? op->input_written_by(output_index) : std::nullopt;
}

const Placement& Case::output_placement(size_t index) const {
  static const Placement dense;
  if (const std::optional<size_t> input = input_under(index)) return inputs.at(*input).placement;
  if (index == 0) return output;
  return index <= more_outputs.size() ? more_outputs[index - 1].placement : dense;
}

}  // namespace optest
