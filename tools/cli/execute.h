#pragma once

#include <functional>

#include "options.h"

// Runs a set of cases as RunFlags ask, wherever the cases come from.

namespace optest::cli {

struct RunPlan {
  // The backend is started on first use, so that listing case files needs none.
  std::function<Suite(const std::function<Backend&()>& backend)> cases;
  // The command that runs one case alone, before the flags that bear on its verdict.
  ReplayCommand replay;
  SkipRule skip_rule;
  // If set, results are not listed as they finish. This prints them, and may add to them.
  std::function<void(const Suite&, Backend&, const RunOptions&, pb::Report&, Console&)> conclude;
};

// Returns the exit code.
int execute(const RunFlags& flags, const RunPlan& plan);

}  // namespace optest::cli
