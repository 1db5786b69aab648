#include "optest/op/registry.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "optest/base/text.h"

namespace optest {
namespace {

// For operators that were written before there were traits, when the family's name decided.
Traits traits_implied_by(const std::string& family) {
  return {.elementwise = family == "elementwise",
          .moves_data = family == "transform",
          .reduces = family == "reduce"};
}

void require_sound_outputs(const Operator& op) {
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    const Output& output = op.outputs[i];
    const auto require = [&](bool holds, const char* problem) {
      if (holds) return;
      throw std::logic_error(fmt::format("the output {} of {} {}", output.name, op.name, problem));
    };
    require(!output.name.empty() && std::ranges::count(op.outputs, output.name, &Output::name) == 1,
            "needs a name of its own");
    require((output.infer || output.writes) && output.reference && output.rule,
            "needs a shape rule, a reference and an accuracy rule");
    require(!output.optional || (i > 0 && !output.writes), "can't be optional");
    require(!output.writes ||
                (*output.writes < op.inputs.size() && !op.inputs[*output.writes].optional &&
                 op.output_writing(*output.writes) == i),
            "must write a required input that no other output writes");
    require(!output.given || (*output.given < op.outputs.size() && *output.given != i),
            "must be judged given another output");
  }
}

// Checks the description, and fills in what follows from it.
void complete(Operator& op) {
  require_sound_outputs(op);
  if (!op.outputs.empty()) {
    // Programs that know of one output alone then see the first.
    op.infer = infer_output;
    op.reference = op.outputs.front().reference;
    op.rule = op.outputs.front().rule;
  }
  if (!op.infer || !op.reference || !op.rule || !op.kernel) {
    throw std::logic_error(op.name +
                           " needs a shape rule, a reference, an accuracy rule and a kernel");
  }
}

}  // namespace

Registry& Registry::global() {
  static Registry registry;
  return registry;
}

void Registry::add(Operator op) {
  if (op.outputs.empty() && op.traits == Traits()) op.traits = traits_implied_by(op.family);
  complete(op);
  const std::string name = op.name;
  if (contains(name) && giving_way_.erase(name) == 0) {
    throw std::logic_error(name + " is registered twice");
  }
  operators_[name] = std::move(op);
}

void Registry::add_built_in(Operator op) {
  const std::string name = op.name;
  if (giving_way_.contains(name)) throw std::logic_error(name + " is registered twice");
  if (contains(name)) return;
  complete(op);
  operators_[name] = std::move(op);
  give_way(name);
}

const Operator& Registry::operator[](std::string_view name) const {
  auto found = operators_.find(std::string(trim(name)));
  if (found == operators_.end()) found = operators_.find(lowercase(trim(name)));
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

bool register_built_in(Operator op) {
  Registry::global().add_built_in(std::move(op));
  return true;
}

bool register_operator(Operator op) {
  Registry::global().add(std::move(op));
  return true;
}

}  // namespace optest
