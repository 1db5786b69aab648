#pragma once

#include <string>
#include <vector>

#include "optest/diagnose/finding.h"
#include "optest/runner/case_runner.h"

// Sorts the failures of a check by their causes, and saves a smallest case of each.

namespace optest {

struct Bug {
  std::vector<pb::CaseResult*> results;  // its failing cases; the first is the example
  Findings findings;
  std::string smallest;  // its shapes and what went wrong there, if a case was saved
  Path saved;
  std::string replay_flags;  // that the saved case needs
  std::string unsaved;       // why there is no file, if that is worth saying
};

struct TriageOptions {
  double seconds = 10;  // of reruns, for each operator
  Path folder = "failures";
};

// `results` are those of `suite`'s cases, or of some of them. Their diagnoses are completed.
std::vector<Bug> triage(const Suite& suite, const std::vector<pb::CaseResult*>& results,
                        Backend& backend, const RunOptions& options,
                        const TriageOptions& triage_options);

}  // namespace optest
