#include "optest/batch/finish.h"

#include <algorithm>

#include "optest/base/quoting.h"
#include "optest/report/advice.h"
#include "optest/report/coverage.h"
#include "optest/report/report_file.h"
#include "optest/report/result_text.h"
#include "optest/report/weighted_times.h"

namespace optest {

bool complain_if_unpaired(const pb::Report& report, Console& console) {
  const auto paired = [](const pb::CaseResult& result) {
    return result.against().sample_count() > 0;
  };
  const bool unpaired = std::ranges::any_of(report.cases(), &pb::CaseResult::has_against) &&
                        std::ranges::none_of(report.cases(), paired);
  if (unpaired) {
    console.error(fmt::format("--against: {} passed none of these cases, so no time was compared",
                              report.run().against()));
  }
  return unpaired;
}

int finish(pb::Report& report, const std::optional<std::string>& path, Console& console,
           const GateLimits& limits, Journal* journal) {
  withhold_advice_from_wrong_kernels(report);
  for (const std::string& advice : advice_paragraphs(report)) console.print(printable(advice));
  if (const std::string times = weighted_times_text(report); !times.empty()) {
    console.print(printable(times));
  }
  Totals totals = Totals::of(report);
  if (totals.passed + totals.failed + totals.errors == 0) {
    console.error(report.cases().empty() && report.run().has_shard()
                      ? "nothing was judged: there are more shards than cases"
                      : "nothing was judged: every case was skipped");
  }
  for (const std::string& error : coverage_errors(report)) {
    console.error(error);
    ++totals.errors;
  }
  // Exit code 1 lets a script go on to the gate, so these two come before any failure.
  bool unusable = !min_cases_errors(report).empty();
  try {
    if (path) write_report(*path, report);
    if (journal != nullptr && report.complete()) journal->discard();
  } catch (const Error& error) {
    console.error(error.what());
    if (journal != nullptr) {
      console.note("--resume takes the results up from the journal beside it");
    }
    unusable = true;
  }
  bool slower = false;
  if (!report.run().against().empty()) {
    const GateResult result = gate_against_other_build(report, limits);
    console.print(result.text());
    slower = result.count(GateChange::Kind::kRegression) > 0;
    if (complain_if_unpaired(report, console)) ++totals.errors;
  }
  if (totals.tolerated > 0) {
    console.print(fmt::format("{} of the failures {} less severe than --fail-on {}",
                              totals.tolerated, totals.tolerated == 1 ? "is" : "are",
                              severity_word(report.run().fail_on())));
  }
  console.summary(totals);
  if (unusable) return 2;
  return slower ? 1 : totals.exit_code();
}

}  // namespace optest
