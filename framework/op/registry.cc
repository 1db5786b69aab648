#include "optest/op/registry.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "optest/base/text.h"

namespace optest {

Registry& Registry::global() {
  static Registry registry;
  return registry;
}

void Registry::add(Operator op) {
  if (!op.infer || !op.reference || !op.rule || !op.kernel) {
    throw std::logic_error(op.name +
                           " needs a shape rule, a reference, an accuracy rule and a kernel");
  }
  if (contains(op.name)) throw std::logic_error(op.name + " is registered twice");
  const std::string name = op.name;
  operators_.emplace(name, std::move(op));
}

const Operator& Registry::operator[](std::string_view name) const {
  const auto found = operators_.find(lowercase(trim(name)));
  if (found != operators_.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(operators_.size());
  for (const auto& entry : operators_) known.push_back(entry.first);
  throw Error("{}", unknown_name("operator", name, known));
}

std::vector<const Operator*> Registry::all() const {
  std::vector<const Operator*> sorted;
  sorted.reserve(operators_.size());
  for (const auto& entry : operators_) sorted.push_back(&entry.second);
  std::ranges::sort(sorted, {}, [](const Operator* op) { return std::tie(op->family, op->name); });
  return sorted;
}

bool register_operator(Operator op) {
  Registry::global().add(std::move(op));
  return true;
}

}  // namespace optest
