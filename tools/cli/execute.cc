#include "execute.h"

#include <unistd.h>

#include <cstdlib>

#include "finish.h"
#include "optest/base/quoting.h"
#include "optest/runner/error_plots.h"
#include "optest/runner/plan.h"
#include "optest/runner/timer.h"
#include "replay.h"

namespace optest::cli {
namespace {

constexpr const char* kUsualReport = "optest-report.pb";

std::optional<ShardPlace> shard_of(const RunFlags& flags) {
  if (!flags.shard) return std::nullopt;
  const auto variable = [](const char* name) -> std::optional<std::string> {
    const char* value = std::getenv(name);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  };
  try {
    return flags.shard == "auto" ? place_from_launcher(variable) : ShardPlace::parse(*flags.shard);
  } catch (const Error& error) {
    throw Error("--shard: {}", error.what());
  }
}

// Shards that were given one command line must not write one file.
RunFlags with_own_paths(RunFlags flags, const std::optional<ShardPlace>& shard) {
  if (!shard || flags.shard != "auto") return flags;
  if (flags.judging.report) flags.judging.report = path_for_shard(*flags.judging.report, *shard);
  if (flags.trace) flags.trace = path_for_shard(*flags.trace, *shard);
  return flags;
}

// A report that nobody asked for neither fails a run in a read-only folder, nor replaces the last
// one when nothing is to run. A shard always leaves one, for `merge`.
std::optional<std::string> report_path(const RunFlags& flags, const Suite& suite,
                                       const std::optional<ShardPlace>& shard) {
  if (flags.judging.report) return flags.judging.report;
  if (shard) return path_for_shard(kUsualReport, *shard);
  if (suite.cases.empty() || access(".", W_OK) != 0) return std::nullopt;
  return kUsualReport;
}

int list_cases(const RunFlags& flags, Suite suite, const std::optional<ShardPlace>& shard) {
  Console console(0, Console::Listing::kAll);
  for (const std::string& error : suite.errors) console.error(error);
  if (shard) {
    RunOptions options;
    apply(flags.cases, options);
    pb::Report unused;
    take_shard(*shard, options, suite, unused);
  }
  for (const Case& test : suite.cases) std::puts(test.name.c_str());
  return suite.errors.empty() ? 0 : 2;
}

void require_clock(const char* flag, const Backend& backend) {
  if (backend.can_be_timed()) return;
  throw Error("{}: {} has no time to measure{}", flag, backend.name(),
              backend.modelled_chip() != nullptr
                  ? "; its cycles are modelled in every run, and `gate` compares them"
                  : "");
}

// Whether there is time to measure. The model's cycles are in every report already.
bool wants_timer(const PerfFlags& flags, const Backend& backend) {
  const bool tuned = flags.seconds || flags.peak_gbps || flags.peak_gflops;
  if (flags.limits && !flags.against) throw Error("--limits serves --against, and `gate`");
  if (!flags.enabled && !flags.against) {
    if (tuned) throw Error("--perf-seconds, --peak-gbps and --peak-gflops serve --perf");
    return false;
  }
  if (backend.modelled_chip() != nullptr && !flags.against) {
    if (!tuned) return false;
    throw Error("the NPU model is not timed, and takes its peaks from its chip");
  }
  require_clock(flags.against ? "--against" : "--perf", backend);
  return true;
}

TimerOptions timer_options(const PerfFlags& flags, Backend* against, const GateLimits& limits) {
  TimerOptions options{.against = against, .limits = limits};
  options.cap_seconds = flags.seconds.value_or(options.cap_seconds);
  if (flags.peak_gbps) options.peak_bytes_per_second = *flags.peak_gbps * 1e9;
  if (flags.peak_gflops) options.peak_operations_per_second = *flags.peak_gflops * 1e9;
  return options;
}

void record_timing_plan(const PerfFlags& flags, pb::Run& run) {
  std::string& settings = *run.mutable_plan()->mutable_settings();
  settings += settings.empty() ? "--perf" : " --perf";
  if (flags.peak_gbps) settings += fmt::format(" --peak-gbps {}", *flags.peak_gbps);
  if (flags.peak_gflops) settings += fmt::format(" --peak-gflops {}", *flags.peak_gflops);
  run.set_against(printable(flags.against.value_or("")));
}

// Without one the run goes on, as there may be room again by the time the report is written.
std::unique_ptr<Journal> start_journal(const std::optional<std::string>& path,
                                       const pb::Report& report, Console& console) {
  try {
    if (path) return std::make_unique<Journal>(*path, report);
  } catch (const Error& error) {
    console.note(fmt::format("{}; results are kept in memory", error.what()));
  }
  return nullptr;
}

int run_and_report(const RunFlags& flags, const RunPlan& plan, Suite suite, Backend& backend,
                   const BackendOptions& backend_options, const std::optional<ShardPlace>& shard) {
  RunOptions options{.repeats = flags.repeats};
  apply(flags.cases, options);
  const std::unique_ptr<Backend> baseline =
      apply(flags.judging, backend.contract(), backend_options, options);
  const bool timed = wants_timer(flags.perf, backend);
  const GateLimits limits = flags.perf.limits ? GateLimits(*flags.perf.limits, {}) : GateLimits();
  std::vector<std::string> kernel_files = flags.foreign.operator_files;
  std::unique_ptr<Backend> against;
  if (flags.perf.against) {
    against = make_backend(*flags.perf.against, backend_options);
    require_clock("--against", *against);
    kernel_files.push_back(against->kernel_file());
  }

  pb::Report report = plan_report(suite, backend, options, kernel_files);
  if (timed) record_timing_plan(flags.perf, *report.mutable_run());
  const std::optional<std::string> path = report_path(flags, suite, shard);
  if (shard) take_shard(*shard, options, suite, report);

  // What `conclude` runs again is neither traced, plotted nor timed.
  RunOptions observed = options;
  observed.observers.emplace_back(record_error_plots);
  Timer timer(timer_options(flags.perf, against.get(), limits), options, *report.mutable_run());
  if (timed) {
    observed.observers.emplace_back(
        [&](const Trial& trial, pb::CaseResult& result) { timer.observe(trial, result); });
  }
  Trace trace;
  if (flags.trace) {
    if (backend.is_foreign()) throw Error("--trace: only the NPU model has a timeline");
    require_writable(*flags.trace);
    observed.trace = &trace;
  }

  const auto listing = flags.quiet ? Console::Listing::kAllButPasses : Console::Listing::kAll;
  Console console(suite.cases.size(), plan.conclude ? Console::Listing::kNone : listing);
  if (flags.resume && path) console.note(resume_from(*path, suite, report));
  const std::unique_ptr<Journal> journal = start_journal(path, report, console);
  const std::string rest = replay_flags(flags);
  const auto replay = [&](const Case& test) { return plan.replay(test) + rest; };
  const CoreSharing alone = shard ? CoreSharing::kAcrossProcesses : CoreSharing::kOneByOne;
  run_suite({suite, backend, observed, replay, console, timed ? alone : CoreSharing::kSideBySide,
             journal.get(), plan.skip_rule},
            report);
  if (plan.conclude) plan.conclude(suite, backend, options, report, console);
  if (plan.conclude && timed && path) {
    console.print(
        printable("the times are in the report: run-op-test report " + shell_quote(*path)));
  }
  try {
    if (flags.trace) write_file(*flags.trace, trace.json());
  } catch (const Error& error) {
    console.error(error.what());
    report.add_errors(printable(error.what()));
  }
  const bool unwanted = !flags.judging.report && !shard && report.cases().empty();
  if (unwanted && journal) journal->discard();
  return finish(report, unwanted ? std::nullopt : path, console, limits, journal.get());
}

}  // namespace

int execute(const RunFlags& flags, const RunPlan& plan) {
  const std::optional<ShardPlace> shard = shard_of(flags);
  BackendOptions backend_options = prepare(flags.foreign);
  backend_options.tracing = flags.trace.has_value();
  std::unique_ptr<Backend> backend;
  const auto started = [&]() -> Backend& {
    if (!backend) backend = make_backend(flags.backend, backend_options);
    return *backend;
  };
  Suite suite = plan.cases(started);
  if (flags.list) return list_cases(flags, std::move(suite), shard);
  return run_and_report(with_own_paths(flags, shard), plan, std::move(suite), started(),
                        backend_options, shard);
}

}  // namespace optest::cli
