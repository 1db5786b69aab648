#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "optest/batch/console.h"
#include "optest/report/journal.h"
#include "optest/runner/case_runner.h"

namespace optest {

// The shell command that runs one case alone.
using ReplayCommand = std::function<std::string(const Case&)>;

// Why a case is not worth running after the results so far, or nothing.
using SkipRule = std::function<std::string(const Case&, const pb::Report& so_far)>;

enum class CoreSharing : uint8_t {
  kSideBySide,  // small cases may run on several threads at once, if the backend allows
  kOneByOne,
  kAcrossProcesses,  // one by one, and never beside another shard on the same cores
};

struct SuiteRun {
  const Suite& suite;
  Backend& backend;
  const RunOptions& options;
  ReplayCommand replay;
  Console& console;
  CoreSharing sharing = CoreSharing::kSideBySide;
  Journal* journal = nullptr;
  SkipRule skip_rule;  // may be unset; asked only of cases that run one by one
};

// Runs the cases that `report` has no results for yet, and records them in order. After Ctrl-C or
// SIGTERM it stops at the end of the case in hand, and leaves the report incomplete; a second
// signal ends the process.
void run_suite(const SuiteRun& run, pb::Report& report);

}  // namespace optest
