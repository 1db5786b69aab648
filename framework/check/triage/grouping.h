#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "optest/check/triage/investigation.h"
#include "optest/check/triage/triage.h"

// Internal: splits failures of one operator, output and severity into bugs.

namespace optest {

struct FailedCase {
  const Case* test;
  Result* result;
  const Case* plainest;  // of its operator and type
};

struct Group {
  Bug bug;
  FailedCase first;                    // the case that began it
  std::optional<Investigation> found;  // what the experiments on that case found
  size_t poison = 0;                   // under which it fails
  std::set<std::string> broken_types;  // in which even the plainest case fails so
};

// What the runner or the backend saw itself, which needs no experiment.
Findings observed_findings(const Result& result);

// `ran` is all the operator's cases in the order in which they ran, for a kernel that keeps state.
std::vector<Group> group_by_cause(Rerunner& rerunner, const std::vector<FailedCase>& failures,
                                  const std::vector<const Case*>& ran);

}  // namespace optest
