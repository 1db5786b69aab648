#pragma once

#include <string>
#include <vector>

#include "optest/check/triage/triage.h"

// What `check` prints: a line for each operator and type, and a paragraph for each bug.

namespace optest {

std::vector<std::string> pass_lines(const pb::Report& report);
std::vector<std::string> skip_lines(const pb::Report& report);
std::string bug_text(const Bug& bug);

}  // namespace optest
