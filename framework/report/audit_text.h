#pragma once

#include <string>
#include <vector>

#include "report.pb.h"

// Internal: what a report says about a whole model.

namespace optest {

// "call 212, aten::mm(float32[8x64], float32[64x32]), in layers.0.mlp, backward"
std::string call_text(const pb::ModelCall& call);

// Of the most severe failures: the first, and the one furthest past its limit if that is another.
// Then a line for each other kind of failure.
std::vector<std::string> audit_failure_paragraphs(const pb::Report& report);

// Where NaN and infinity first arose, and what share of the calls was judged.
std::vector<std::string> audit_summary_lines(const pb::Audit& audit);

// A line for each reason why calls were not judged.
std::vector<std::string> not_judged_lines(const pb::Report& report);

}  // namespace optest
