#include "execute.h"

#include <cstdlib>

#include "optest/audit/audit.h"
#include "optest/batch/plan.h"
#include "replay.h"

namespace optest::cli {
namespace {

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<ShardPlace> shard_of(const RunFlags& flags) {
  if (!flags.shard) return std::nullopt;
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
  const bool tuned = flags.seconds || flags.peak_gbps || flags.peak_gflops || flags.cold_caches;
  if (flags.limits && !flags.against) throw Error("--limits serves --against, and `gate`");
  if (!flags.enabled && !flags.against) {
    if (tuned) {
      throw Error("--perf-seconds, --cold-caches, --peak-gbps and --peak-gflops serve --perf");
    }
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
  TimerOptions options{.against = against, .limits = limits, .cold_caches = flags.cold_caches};
  options.cap_seconds = flags.seconds.value_or(options.cap_seconds);
  if (flags.peak_gbps) options.peak_bytes_per_second = *flags.peak_gbps * 1e9;
  if (flags.peak_gflops) options.peak_operations_per_second = *flags.peak_gflops * 1e9;
  return options;
}

// The flags that bear on the times, which a resumed run must share.
std::string timing_settings(const PerfFlags& flags) {
  std::string settings = flags.cold_caches ? "--perf --cold-caches" : "--perf";
  if (flags.peak_gbps) settings += fmt::format(" --peak-gbps {}", *flags.peak_gbps);
  if (flags.peak_gflops) settings += fmt::format(" --peak-gflops {}", *flags.peak_gflops);
  return settings;
}

// The flags that a resumed run must share, and in which shards may differ.
std::string worker_settings(const BackendOptions& options) {
  std::string settings = fmt::format("--timeout {}", options.timeout_seconds);
  if (!options.device_name.empty()) settings += " --device " + options.device_name;
  if (options.device) settings += fmt::format(" --device {}", *options.device);
  return settings;
}

int run_and_report(const RunFlags& flags, const RunPlan& plan, Suite suite, Backend& backend,
                   const BackendOptions& backend_options, const std::optional<ShardPlace>& shard,
                   const ReportTarget& report) {
  RunOptions options{.repeats = flags.repeats};
  apply(flags.cases, options);
  const std::unique_ptr<Backend> baseline =
      apply(flags.judging, backend.contract(), backend_options, options);
  const std::unique_ptr<CallMaker> aten = make_aten_maker(backend_options);
  if (flags.backend.starts_with("torch:")) options.aten_maker = aten.get();
  const bool timed = wants_timer(flags.perf, backend);
  const GateLimits limits = flags.perf.limits ? GateLimits(*flags.perf.limits, {}) : GateLimits();
  std::vector<std::string> kernel_files = flags.foreign.operator_files;
  kernel_files.insert(kernel_files.end(), plan.files.begin(), plan.files.end());
  std::unique_ptr<Backend> against;
  if (flags.perf.against) {
    against = make_backend(*flags.perf.against, backend_options);
    require_clock("--against", *against);
    kernel_files.push_back(against->kernel_file());
  }

  const std::string rest = replay_flags(flags);
  Batch batch{.suite = std::move(suite),
              .backend = backend,
              .options = options,
              .kernel_files = kernel_files,
              .shard = shard,
              .report = report,
              .trace_path = flags.trace,
              .resume = flags.resume,
              .quiet = flags.quiet,
              .limits = limits,
              .fail_on = least_failing(flags.judging),
              .replay = [&](const Case& test) { return plan.replay(test) + rest; },
              .skip_rule = plan.skip_rule,
              .conclude = plan.conclude,
              .worker_settings = worker_settings(backend_options),
              .min_cases = flags.min_cases,
              .dropped = plan.dropped};
  if (timed) {
    batch.timing = {timer_options(flags.perf, against.get(), limits), timing_settings(flags.perf),
                    flags.perf.against.value_or("")};
  }
  return run_batch(std::move(batch));
}

}  // namespace

int execute(const RunFlags& given, const RunPlan& plan) {
  const std::optional<ShardPlace> shard = shard_of(given);
  const RunFlags flags = with_own_paths(given, shard);
  // Before anything else can fail, so that an earlier report is not taken for this run's.
  const ReportTarget report =
      flags.list ? ReportTarget() : claim_report(flags.judging.report, shard);
  BackendOptions backend_options = prepare(flags.foreign);
  backend_options.tracing = flags.trace.has_value();
  if (flags.shard == "auto") backend_options.local_rank = local_rank_from_launcher(variable);
  if (!flags.foreign.device_name.empty() && !flags.backend.starts_with("kernel:")) {
    throw Error("--device {} serves --kernel. A backend takes an index, or is named torch:{}",
                flags.foreign.device_name, flags.foreign.device_name);
  }
  if (plan.prepare_backends) plan.prepare_backends(backend_options);
  std::unique_ptr<Backend> backend;
  const auto started = [&]() -> Backend& {
    if (!backend) backend = make_backend(flags.backend, backend_options);
    return *backend;
  };
  Suite suite = plan.cases(started);
  if (flags.list) return list_cases(flags, std::move(suite), shard);
  return run_and_report(flags, plan, std::move(suite), started(), backend_options, shard, report);
}

}  // namespace optest::cli
