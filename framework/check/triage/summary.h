#pragma once

#include <string>
#include <vector>

#include "report.pb.h"

// Internal: the lines that `check` prints for what passed, and for what was skipped.

namespace optest {

std::vector<std::string> pass_lines(const pb::Report& report);
std::vector<std::string> skip_lines(const pb::Report& report);

}  // namespace optest
