#pragma once

#include <functional>
#include <string>
#include <vector>

#include "optest/check/triage/triage.h"
#include "optest/problem/problem_suite.h"

// Internal: what triage.h does, for the cases of a user's PyTorch problem.

namespace optest {

// The shell command that runs these cases in turn, each `repeats` times if that is not 0.
using ReplayOfCases =
    std::function<std::string(const std::vector<std::string>& names, int repeats)>;

// The diagnoses of `results` are completed, and each bug's example gets the replay of its smallest
// case, whose tensors are saved. The most severe bug comes first.
std::vector<Bug> triage_recipes(ProblemSuite& problem, std::vector<Result>& results,
                                Backend& backend, const RunOptions& options,
                                const TriageOptions& triage_options, const ReplayOfCases& replay);

// Writes a case's inputs, and the exact value of each output, as NAME.npy and expected_NAME.npy.
void save_tensors(const Case& test, const RunOptions& options, const Path& folder);

}  // namespace optest
