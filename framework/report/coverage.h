#pragma once

#include <string>
#include <vector>

#include "report.pb.h"

// Internal: how much a run judged. A refusal or an empty tensor can pass with no element judged,
// and such passes alone say nothing about a kernel.

namespace optest {

// Whether the case passed or failed with at least one element of an output judged.
bool has_judged_element(const pb::CaseResult& result);

// A case that was skipped before its call was made has its type only in its name. Empty for an
// illegal call.
std::string dtype_of(const pb::CaseResult& result);

// For each operator and type that has fewer such cases than --min-cases asked for, an error. A
// shard has none, as it is the merged run that must have enough.
std::vector<std::string> min_cases_errors(const pb::Report& report);

// Those, and an error if cases passed but no element was judged.
std::vector<std::string> coverage_errors(const pb::Report& report);

}  // namespace optest
