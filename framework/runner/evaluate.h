#pragma once

#include <functional>

#include "optest/runner/case_runner.h"
#include "optest/runner/result.h"

// Internal: the work of run_case and judge_stored_outputs, on plain results. The contract's known
// failures and the options' observers play no part here.

namespace optest {

// Called last, for a legal call that was judged. What it throws ends up in the result.
using OnJudged = std::function<void(const JudgedCall&, const Result&)>;

Result evaluate_case(const Case& test, Backend& backend, const RunOptions& options,
                     const OnJudged& on_judged);

Result evaluate_stored_outputs(const Case& test, const Call& call,
                               const std::vector<Tensor>& outputs,
                               const RunOptions& general_options, const OnJudged& on_judged);

}  // namespace optest
