#pragma once

#include <functional>

#include "check_commands.h"
#include "execute.h"
#include "optest/check/triage/triage.h"

// What `check` does alike for operators and for a user's PyTorch problem.

namespace optest::cli {

bool is_deep(const CheckFlags& flags);
Dims tiles_of(const CheckFlags& flags);

struct FinishedCheck {
  const Suite& suite;
  std::vector<Result>& results;
  Backend& backend;
  const RunOptions& options;
  TriageOptions triage;
};

struct CheckConclusion {
  std::function<std::vector<Bug>(const FinishedCheck&)> find_bugs;
  // More to say of what was covered. It may be unset.
  std::function<std::vector<std::string>(const pb::Report&)> remarks;
};

// A plan that still needs its cases and their replay. It refers to `flags`.
RunPlan plan_of_check(const CheckFlags& flags, CheckConclusion conclusion);

// `check --reference`.
int check_problem(CheckFlags flags);

}  // namespace optest::cli
