#pragma once

#include <string>
#include <vector>

#include "optest/batch/shard.h"
#include "optest/runner/case_runner.h"
#include "report.pb.h"

// A report as it stands before its run: what is to be run, and what has been already.

namespace optest {

// With no results yet. `kernel_files` are whatever files besides the cases' bear on the results.
pb::Report plan_report(const Suite& suite, const Backend& backend, const RunOptions& options,
                       const std::vector<std::string>& kernel_files);

// Leaves the suite with the cases of that shard, and says so in the report.
void take_shard(ShardPlace place, const RunOptions& options, Suite& suite, pb::Report& report);

// Takes over the results that an earlier run towards `path` finished, and returns a note on that.
// Throws Error if it was a different run.
std::string resume_from(const Path& path, const Suite& suite, pb::Report& report);

}  // namespace optest
