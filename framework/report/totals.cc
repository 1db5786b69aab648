#include "optest/report/totals.h"

#include <fmt/format.h>

namespace optest {

Totals Totals::of(const pb::Report& report) {
  Totals totals{.errors = report.errors_size() + (report.complete() ? 0 : 1)};
  for (const pb::CaseResult& result : report.cases()) {
    totals.passed += result.status() == pb::PASSED ? 1 : 0;
    totals.failed += result.status() == pb::FAILED ? 1 : 0;
    // A failure that has no severity is from an older release, and may be of any.
    const bool lesser =
        result.severity() != pb::SEVERITY_UNSPECIFIED && result.severity() < report.run().fail_on();
    totals.tolerated += result.status() == pb::FAILED && lesser ? 1 : 0;
    totals.skipped += result.status() == pb::SKIPPED ? 1 : 0;
    totals.errors += result.status() == pb::INVALID ? 1 : 0;
  }
  return totals;
}

std::string Totals::text() const {
  return fmt::format("{} passed, {} failed, {} skipped", passed, failed, skipped);
}

int Totals::exit_code() const {
  if (failed > tolerated) return 1;
  return errors > 0 || passed + tolerated == 0 ? 2 : 0;
}

}  // namespace optest
