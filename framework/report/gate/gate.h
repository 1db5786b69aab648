#pragma once

#include <string>
#include <vector>

#include "optest/report/gate/change.h"
#include "optest/report/gate/limits.h"
#include "report.pb.h"

// What has changed between a baseline and a report. docs/gate.md gives the rules.

namespace optest {

struct GateResult {
  std::string baseline;             // what the report was held against, for a reader
  size_t compared = 0;              // cases
  std::vector<GateChange> changes;  // by kind, then by subject, then in the order of the cases

  size_t count(GateChange::Kind kind) const;
  // "N regressions, N inconclusive, N improvements, N new, in N cases against BASELINE"
  std::string summary() const;
  // Each kind of change under its heading, and then the summary. It has no final newline.
  std::string text() const;
};

// Throws Error unless the report is of a whole and finished run, with no two cases of one name.
void require_gateable(const pb::Report& report, const Path& origin);

// The reports must be comparable. Pairs from --against take the place of the baseline's times.
GateResult gate_against_baseline(const pb::Report& baseline, const Path& origin,
                                 const pb::Report& report, const GateLimits& limits);

// By the pairs from --against alone.
GateResult gate_against_other_build(const pb::Report& report, const GateLimits& limits);

}  // namespace optest
