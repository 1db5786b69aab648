#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optest/suite/case.h"

// Internal: a case that is a call of one of PyTorch's ATen operators, as `audit` saves them. Its
// inputs have the names of the operator's arguments, and its attributes are JSON.

namespace optest {

inline constexpr std::string_view kAtenPrefix = "aten::";

// An operator that has only a name, and lives as long as the program.
const Operator& pytorch_operator(const std::string& name);
bool is_pytorch_case(const Case& test);

struct BuiltInForm {
  Case test;
  std::vector<std::string> input_names;  // ATen's for each input; empty for an absent one
  bool has_every_output = true;          // if not, it has only the first
};

// The same call of a built-in operator, if there is one that takes these types and attributes.
std::optional<BuiltInForm> built_in_form(const Case& aten);

// For a backend other than PyTorch. Throws Unsupported if there is no such form.
Case require_built_in_form(const Case& aten);

}  // namespace optest
