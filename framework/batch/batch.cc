#include "optest/batch/batch.h"

#include "optest/base/quoting.h"
#include "optest/batch/finish.h"
#include "optest/batch/plan.h"
#include "optest/io/overwrite.h"
#include "optest/plots/error_plots.h"
#include "optest/report/devices.h"

namespace optest {
namespace {

// A report that nobody asked for does not replace the last one when nothing is to run.
std::optional<std::string> report_path(const Batch& batch) {
  return batch.report.wanted || !batch.suite.cases.empty() ? batch.report.path : std::nullopt;
}

void complete_plan(const Batch& batch, pb::Plan& plan) {
  plan.set_worker_settings(batch.worker_settings);
  plan.set_min_cases(batch.min_cases);
  plan.mutable_dropped()->Add(batch.dropped.begin(), batch.dropped.end());
}

void record_timing_plan(const BatchTiming& timing, pb::Run& run) {
  std::string& settings = *run.mutable_plan()->mutable_settings();
  settings += (settings.empty() ? "" : " ") + timing.settings;
  run.set_against(printable(timing.against));
}

// Without a journal the run goes on, as there may be room again by the time the report is written.
std::unique_ptr<Journal> start_journal(const std::optional<std::string>& path,
                                       const pb::Report& report, Console& console) {
  try {
    if (path) return std::make_unique<Journal>(*path, report);
  } catch (const Error& error) {
    console.note(fmt::format("{}; results are kept in memory", error.what()));
  }
  return nullptr;
}

}  // namespace

int run_batch(Batch batch) {
  Suite& suite = batch.suite;
  Backend& backend = batch.backend;
  pb::Report report = plan_report(suite, backend, batch.options, batch.kernel_files);
  complete_plan(batch, *report.mutable_run()->mutable_plan());
  if (batch.timing) record_timing_plan(*batch.timing, *report.mutable_run());
  const std::optional<std::string> path = report_path(batch);
  if (batch.shard) take_shard(*batch.shard, batch.options, suite, report);

  // What `conclude` runs again is neither traced, plotted nor timed.
  RunOptions observed = batch.options;
  observed.observers.emplace_back(record_error_plots);
  Timer timer(batch.timing ? batch.timing->options : TimerOptions(), batch.options,
              *report.mutable_run());
  if (batch.timing) {
    observed.observers.emplace_back(
        [&](const JudgedCall& judged, pb::CaseResult& result) { timer.observe(judged, result); });
  }
  Trace trace;
  if (batch.trace_path) {
    if (backend.is_foreign()) throw Error("--trace: only the NPU model has a timeline");
    require_writable(*batch.trace_path);
    require_absent_or("a trace", *batch.trace_path, [](std::string_view bytes) {
      return bytes.find("\"traceEvents\"") != std::string_view::npos;
    });
    observed.trace = &trace;
  }

  const auto listing = batch.quiet ? Console::Listing::kAllButPasses : Console::Listing::kAll;
  Console console(suite.cases.size(), batch.conclude ? Console::Listing::kNone : listing);
  if (batch.resume && path) console.note(resume_from(*path, suite, report));
  report.mutable_run()->set_fail_on(batch.fail_on);
  const std::unique_ptr<Journal> journal = start_journal(path, report, console);
  const CoreSharing alone = batch.shard ? CoreSharing::kAcrossProcesses : CoreSharing::kOneByOne;
  run_suite({suite, backend, observed, batch.replay, console,
             batch.timing ? alone : CoreSharing::kSideBySide, journal.get(), batch.skip_rule},
            report);
  record_device(backend.device_facts(), *report.mutable_run());
  if (batch.conclude) batch.conclude(suite, backend, batch.options, report, console);
  if (batch.conclude && batch.timing && path) {
    console.print(
        printable("the times are in the report: run-op-test report " + shell_quote(*path)));
  }
  try {
    if (batch.trace_path) write_file(*batch.trace_path, trace.json());
  } catch (const Error& error) {
    console.error(error.what());
    report.add_errors(printable(error.what()));
  }
  const bool unwanted = !batch.report.wanted && report.cases().empty();
  if (unwanted && journal) journal->discard();
  return finish(report, unwanted ? std::nullopt : path, console, batch.limits, journal.get());
}

}  // namespace optest
