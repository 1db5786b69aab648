#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report.pb.h"

namespace optest {

// One line for a pass, a skip or an invalid case, and a paragraph for a failure. It has no final
// newline.
std::string result_text(const pb::CaseResult& result, bool with_advice = true);
// Its severity and its output, as in "wrong, in the output `scale`". Empty if it has neither.
std::string failure_label(pb::Severity severity, const std::string& output);
std::string cause_text(const std::string& summary, const std::string& evidence);
std::string remedy_text(const std::string& contract_line);
std::string finding_text(const pb::Finding& finding);
// What a reader should know besides the metrics, such as that the case is weak.
std::vector<std::string> remarks_on(const pb::Accuracy& accuracy);

// By our limit for each element, and not by another method.
bool is_judged_by_limits(const pb::Accuracy& accuracy);
// Whether the worst element's limit is little more than one rounding to the output's type. A right
// kernel then uses nearly all of it, so the share that is used tells a reader nothing.
bool is_limited_by_rounding(const pb::Accuracy& accuracy, std::string_view dtype);

std::string status_word(pb::Status status);                       // "passed"
std::string severity_word(pb::Severity severity);                 // "wrong", or "" if there is none
std::string verdict_word(const pb::OutputResult& output);         // "passed", or its severity
std::string seconds_text(double seconds);                         // "12.5 us"
std::string rate_text(double per_second, std::string_view unit);  // "3.2 GB/s"

}  // namespace optest
