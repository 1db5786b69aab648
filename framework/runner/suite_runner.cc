#include "optest/runner/suite_runner.h"

#include <chrono>

#include "optest/base/interrupt.h"
#include "optest/base/text.h"
#include "optest/report/report_file.h"

namespace optest {

pb::Report run_suite(const Suite& suite, Backend& backend, const RunOptions& options,
                     const ReplayCommand& replay, Console& console) {
  const auto start = std::chrono::steady_clock::now();
  const InterruptScope scope;
  pb::Report report;
  report.set_format_version(kReportFormatVersion);
  record_run(backend.name(), options.contract, options.seed, *report.mutable_run());
  for (const std::string& error : suite.errors) {
    report.add_errors(printable(error));
    console.error(error);
  }
  try {
    for (const Case& test : suite.cases) {
      throw_if_interrupted();
      console.starting(test.name);
      pb::CaseResult result = run_case(test, backend, options);
      result.set_replay(printable(replay(test)));
      console.finished(*report.add_cases() = std::move(result));
    }
    report.set_complete(true);
  } catch (const Interrupted&) {
    console.error(
        fmt::format("interrupted after {} of {} cases", report.cases_size(), suite.cases.size()));
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  report.mutable_run()->set_wall_seconds(elapsed.count());
  return report;
}

}  // namespace optest
