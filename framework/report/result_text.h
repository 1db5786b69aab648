#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report.pb.h"

namespace optest {

// One line for a pass, a skip or an invalid case, and a paragraph for a failure. It has no final
// newline.
std::string result_text(const pb::CaseResult& result);
std::string finding_text(const pb::Finding& finding);
// What a reader should know besides the metrics, such as that the case is weak.
std::vector<std::string> remarks_on(const pb::Accuracy& accuracy);

// By our limit for each element, and not by another method.
bool is_judged_by_limits(const pb::Accuracy& accuracy);

std::string status_word(pb::Status status);                       // "passed"
std::string seconds_text(double seconds);                         // "12.5 us"
std::string rate_text(double per_second, std::string_view unit);  // "3.2 GB/s"

}  // namespace optest
