#include "optest/backend/near_misses.h"

#include <algorithm>

#include "optest/base/text.h"
#include "optest/op/registry.h"

namespace optest {
namespace {

std::string letters_of(const std::string& name) {
  std::string letters = lowercase(name);
  std::erase(letters, '_');
  return letters;
}

// Nothing unless there is both a parameter that we don't know and an attribute that it lacks.
std::string unmatched_parameters(const Operator& op, const std::vector<std::string>& parameters) {
  std::vector<std::string> unknown;
  for (size_t i = op.inputs.size(); i < parameters.size(); ++i) {
    if (parameters[i] != "out" && !op.has_attribute(parameters[i])) {
      unknown.push_back(parameters[i]);
    }
  }
  std::vector<std::string> lacking;
  for (const AttributeSpec& spec : op.attributes) {
    if (std::ranges::count(parameters, spec.name) == 0) lacking.push_back(spec.name);
  }
  if (unknown.empty() || lacking.empty()) return "";
  return fmt::format("{} has no attribute {}; the kernel does not name {}, which is not varied",
                     op.name, join(unknown, " or "), join(lacking, " or "));
}

}  // namespace

std::vector<std::string> near_misses(
    const std::map<std::string, std::vector<std::string>>& functions) {
  std::vector<std::string> remarks;
  for (const Operator* op : Registry::global().all()) {
    if (const auto kernel = functions.find(op->name); kernel != functions.end()) {
      remarks.push_back(unmatched_parameters(*op, kernel->second));
      continue;
    }
    for (const auto& [name, parameters] : functions) {
      if (name.starts_with('_') || letters_of(name) != letters_of(op->name)) continue;
      remarks.push_back(fmt::format("{} is not tested; the operator is spelt {}", name, op->name));
    }
  }
  std::erase(remarks, "");
  return remarks;
}

}  // namespace optest
