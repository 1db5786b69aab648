#pragma once

#include <string>
#include <vector>

#include "report.pb.h"

// What `check` prints about how much it judged, and what it left out.

namespace optest {

// One line for each operator and type in which nothing failed.
std::vector<std::string> pass_lines(const pb::Report& report);

// What was skipped or dropped, and why.
std::vector<std::string> skip_lines(const pb::Report& report);

// Each distinct note on a case, with the operators that have it.
std::vector<std::string> note_lines(const pb::Report& report);

}  // namespace optest
