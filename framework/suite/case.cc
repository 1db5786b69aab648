#include "optest/suite/case.h"

#include <fmt/core.h>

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

}  // namespace optest
