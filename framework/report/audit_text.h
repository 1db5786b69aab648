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

// The time that a model spends in one of its calls.
struct WeightedTime {
  int position = 0;  // of the case in the report
  double seconds = 0;
  double share = 0;  // of those of all the timed cases
  bool modelled = false;
};
// Of the cases that say how often the model makes them, the costliest first. Of several tilings of
// one call, only the fastest is there.
std::vector<WeightedTime> weighted_times(const pb::Report& report);
// The first few of those as a table, or nothing.
std::string weighted_times_text(const pb::Report& report);

}  // namespace optest
