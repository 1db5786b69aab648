#pragma once

#include <functional>

#include "optest/batch/batch.h"
#include "options.h"

// Runs a set of cases as RunFlags ask, wherever the cases come from.

namespace optest::cli {

struct RunPlan {
  // The backend is started on first use, so that listing case files needs none.
  std::function<Suite(const std::function<Backend&()>& backend)> cases;
  // The command that runs one case alone, before the flags that bear on its verdict.
  ReplayCommand replay;
  SkipRule skip_rule;
  BatchConclusion conclude;
  std::vector<pb::Dropped> dropped;  // `cases` may add to it
  std::vector<std::string> files;    // that the cases come from, besides the kernel's; likewise
  // May add to the options before any backend starts.
  std::function<void(BackendOptions&)> prepare_backends;
};

// Returns the exit code.
int execute(const RunFlags& given, const RunPlan& plan);

}  // namespace optest::cli
