#pragma once

#include <string>
#include <vector>

#include "optest/check/triage/triage.h"
#include "report.pb.h"

// Internal: bugs as `check` prints them, and as its report holds them.

namespace optest {

std::string bug_text(const Bug& bug);

std::vector<Result> results_of(const pb::Report& report);
// `bug` points into `results`, which `results_of` made from this report.
void record_bug(const Bug& bug, const std::vector<Result>& results, pb::Report& report);

}  // namespace optest
