#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "optest/backend/factory.h"
#include "optest/batch/report_target.h"
#include "optest/runner/case_runner.h"
#include "optest/suite/call_recipe.h"

// Internal: a whole audit, from starting the script to the written report and the exit code.

namespace optest {

struct AuditRequest {
  std::string file;  // a script, or an msprobe dump.json
  std::vector<std::string> arguments;
  std::optional<int> stream;  // in place of those: an inherited socket, as optest.audit's is
  std::map<std::string, std::string> references;  // FILE.py[:NAME] for each custom operator
  int per_signature = 3;
  std::optional<Path> save;
  BackendOptions python;
  RunOptions options;
  pb::Severity fail_on = pb::SEVERITY_UNSPECIFIED;
};

int run_audit(const AuditRequest& request, const ReportTarget& target);

// For RunOptions::aten_maker, which replays what an audit saved.
std::unique_ptr<CallMaker> make_aten_maker(const BackendOptions& python);

}  // namespace optest
