#pragma once

#include <string>
#include <vector>

#include "optest/suite/case.h"

namespace optest {

// Reads case files of any kind, and searches folders for them. Never throws for a bad file: the
// suite lists what was wrong beside the cases that could be read.
Suite load_suite(const std::vector<Path>& paths);

struct Selection {
  std::vector<std::string> filters;  // globs over names; a case must match one, if there are any
  std::vector<std::string> tags;     // a case must have one, if there are any
  std::vector<std::string> excluded_tags;

  bool admits(const Case& test) const;
};

}  // namespace optest
