#pragma once

#include <cstddef>
#include <vector>

#include "report.pb.h"

// Internal: the statistics of measured time. They rest on medians, as interruptions make the
// tail of any series long.

namespace optest {

// The median of some values, and how sure it is.
struct MedianEstimate {
  double value = 0;
  double standard_error = 0;
  size_t count = 0;
};

// Of at least one value. The error comes from two order statistics (McKean and Schrader, 1984).
MedianEstimate estimate_median(std::vector<double> values);

// Of the logarithms of the samples, or of their ratios to those that they are paired with.
MedianEstimate estimate_log_time(const pb::Timing& timing);
MedianEstimate estimate_log_ratio(const pb::Timing& timing, const pb::Timing& against);
// The median of those ratios for each pair of processes.
std::vector<double> log_ratios_by_process(const pb::Timing& timing, const pb::Timing& against);

// Fills in the median, the spread, the standard error and the count from the samples.
void summarise_samples(pb::Timing& timing);

// The chance of an estimate this far above `bound` if the true median were `bound`.
double chance_of_exceeding(const MedianEstimate& estimate, double bound);

// The chance that Student's t with that many degrees of freedom exceeds `t`.
double student_tail(double t, size_t degrees);

}  // namespace optest
