#include "optest/report/gate/baseline.h"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "optest/base/error.h"
#include "optest/base/text.h"
#include "optest/report/gate/case_groups.h"
#include "optest/report/report_file.h"

namespace optest {
namespace {

pb::Run essentials_of(const pb::Run& run, bool timed) {
  pb::Run kept;
  kept.set_seed(run.seed());
  kept.set_backend(run.backend());
  kept.set_contract(run.contract());
  kept.set_contract_digest(run.contract_digest());
  kept.set_chip_digest(run.chip_digest());
  kept.set_thresholds(run.thresholds());
  if (timed) kept.mutable_machine()->set_processor(run.machine().processor());
  if (timed && run.has_device()) *kept.mutable_device() = run.device();
  return kept;
}

// `Result` is a case's or an output's.
template <class Result>
void keep_accuracy(const Result& result, Result& kept) {
  const pb::Metrics& from = result.accuracy().metrics();
  if (!(from.max_ulp() > 0)) return;
  pb::Metrics& to = *kept.mutable_accuracy()->mutable_metrics();
  to.set_max_ulp(to_three_digits(from.max_ulp()));
  to.set_mean_ulp(to_three_digits(from.mean_ulp()));
  to.set_limit_used(to_three_digits(from.limit_used()));
}

pb::CaseResult essentials_of(const pb::CaseResult& result) {
  pb::CaseResult kept;
  kept.set_name(result.name());
  kept.set_status(result.status());
  kept.set_severity(result.severity());
  for (const pb::OutputResult& output : result.outputs()) {
    pb::OutputResult& entry = *kept.add_outputs();
    entry.set_name(output.name());
    entry.set_passed(output.passed());
    entry.set_severity(output.severity());
    if (output.passed()) keep_accuracy(output, entry);
  }
  if (result.status() != pb::PASSED) return kept;
  if (result.outputs().empty()) keep_accuracy(result, kept);
  if (result.has_modelled()) kept.mutable_modelled()->set_cycles(result.modelled().cycles());
  if (result.has_timing()) {
    const pb::Timing& from = result.timing();
    pb::Timing& to = *kept.mutable_timing();
    to.set_clock(from.clock());
    to.set_cold_caches(from.cold_caches());
    to.set_median_seconds(to_three_digits(from.median_seconds()));
    to.set_spread(to_three_digits(from.spread()));
    to.set_standard_error(to_three_digits(from.standard_error()));
    to.set_sample_count(from.sample_count());
    to.set_yardstick_seconds(to_three_digits(from.yardstick_seconds()));
  }
  return kept;
}

std::string line_of(const char* field, const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  std::ignore = printer.PrintToString(message, &text);  // a string takes all
  return fmt::format("{} {{ {}}}\n", field, text);
}

}  // namespace

void write_baseline(const Path& path, const pb::Report& report) {
  if (!is_text_report(path)) {
    write_report(path, report);
    return;
  }
  const bool timed = std::ranges::any_of(report.cases(), &pb::CaseResult::has_timing);
  std::string groups;
  std::unordered_set<const pb::CaseResult*> grouped;
  for (const auto& [name, members] : groups_to_summarise(report)) {
    groups += line_of("groups", summarise_group(name, members));
    grouped.insert(members.begin(), members.end());
  }
  std::vector<std::string> cases;
  for (const pb::CaseResult& result : report.cases()) {
    if (!grouped.contains(&result)) cases.push_back(line_of("cases", essentials_of(result)));
  }
  std::ranges::sort(cases);
  write_file(path,
             fmt::format("# A baseline, written by `run-op-test gate --update`.\n"
                         "format_version: {}\n{}{}{}complete: true\n",
                         kReportFormatVersion, line_of("run", essentials_of(report.run(), timed)),
                         join(cases, ""), groups));
}

}  // namespace optest
