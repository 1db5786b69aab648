#pragma once

#include <string>

#include "report.pb.h"

namespace optest {

// One line for a pass, a skip or an invalid case, and a paragraph for a failure. It has no final
// newline.
std::string result_text(const pb::CaseResult& result);
std::string finding_text(const pb::Finding& finding);

}  // namespace optest
