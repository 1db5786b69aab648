#pragma once

#include <string>
#include <vector>

#include "optest/runner/case_runner.h"
#include "optest/runner/result.h"

// Internal: sorts the failures of a check by their causes, and saves a smallest case of each.

namespace optest {

// Failures of one operator, output and severity that belong together.
struct Bug {
  // The first is the example, whose causes are the bug's. Each has only the causes that were
  // checked on it.
  std::vector<Result*> results;
  size_t not_examined = 0;  // of those: the budget ran out before or during their experiments
  std::string smallest;     // its shapes and what went wrong there, if a case was saved
  Path saved;
  std::string replay_flags;  // that the saved case needs
  Path tensors;              // the folder with its inputs, where no case file can hold it
  std::string unsaved;       // why there is no file, if that is worth saying

  const Result& example() const { return *results.front(); }
};

struct TriageOptions {
  double seconds = 10;  // of reruns, for each operator
  Path folder = "failures";
};

// `results` are those of `suite`'s cases, or of some of them, in the order in which they ran. Their
// diagnoses are completed. The most severe bug comes first.
std::vector<Bug> triage(const Suite& suite, std::vector<Result>& results, Backend& backend,
                        const RunOptions& options, const TriageOptions& triage_options);

}  // namespace optest
