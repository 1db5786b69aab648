#pragma once

#include <string>
#include <vector>

#include "report.pb.h"

// Internal: a model's calls, ranked by their time multiplied by their count.

namespace optest {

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
