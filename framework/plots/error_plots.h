#pragma once

#include "optest/runner/case_runner.h"
#include "report.pb.h"

// The data behind the page's plots. None of it bears on a verdict.

namespace optest {

// A CallObserver: a sample of the errors of any inexact result, and a map of those of a failure.
void record_error_plots(const JudgedCall& judged, pb::CaseResult& result);

// Internal from here on: its two halves. `golden`, if present, stands in for the reference's
// values.

struct SampleSize {
  int64_t parts;  // of the reference
  int64_t elements;
};
void sample_errors(const JudgedCall& judged, const Reference& reference, const Tensor& golden,
                   SampleSize size, pb::ErrorSample& sample);
void map_errors(const JudgedCall& judged, const Reference& reference, const Tensor& golden,
                pb::ErrorMap& map);

}  // namespace optest
