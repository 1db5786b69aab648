#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "optest/batch/report_target.h"
#include "optest/batch/shard.h"
#include "optest/batch/suite_runner.h"
#include "optest/report/gate/limits.h"
#include "optest/timing/timer.h"

// Internal: a whole run of many cases, from the plan to the written report and the exit code.

namespace optest {

// Prints the results once all cases have run, and may add to them.
using BatchConclusion =
    std::function<void(const Suite&, Backend&, const RunOptions&, pb::Report&, Console&)>;

struct BatchTiming {
  TimerOptions options;
  std::string settings;  // the flags that bear on the times, as the report records them
  std::string against;   // the backend that is timed alongside, or empty
};

struct Batch {
  Suite suite;
  Backend& backend;
  RunOptions options;
  std::vector<std::string> kernel_files;  // a change in any of them makes this another run
  std::optional<ShardPlace> shard;
  const ReportTarget& report;
  std::optional<std::string> trace_path;
  bool resume = false;
  bool quiet = false;
  std::optional<BatchTiming> timing;
  GateLimits limits;
  pb::Severity fail_on = pb::SEVERITY_UNSPECIFIED;  // the least that fails the run
  ReplayCommand replay;
  SkipRule skip_rule;           // may be unset
  BatchConclusion conclude;     // if set, results are not listed as they finish
  std::string worker_settings;  // flags that a resumed run must share
  uint32_t min_cases = 0;
  std::vector<pb::Dropped> dropped;
};

// Returns the exit code.
int run_batch(Batch batch);

}  // namespace optest
