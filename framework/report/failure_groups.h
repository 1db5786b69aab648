#pragma once

#include <string>
#include <vector>

#include "report.pb.h"

// Internal: a report's failures as the few findings that a reader wants, and not as cases.

namespace optest {

// Failures of one operator, output and severity that `check` found to have one cause. In other
// reports, those whose first cause is the same.
struct FailureGroup {
  std::vector<int> cases;  // their positions in the report
  int example = 0;         // one of them
  std::vector<std::string> dtypes;
  size_t with_cause = 0;  // how many have the example's first cause
};

// The most severe first, and then the largest.
std::vector<FailureGroup> group_failures(const pb::Report& report);

}  // namespace optest
