#include "optest/timing/timer.h"

#include <omp.h>

#include <cmath>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/report/gate/time_change.h"
#include "optest/report/statistics.h"
#include "optest/runner/staged_call.h"
#include "optest/suite/guarded.h"
#include "optest/timing/host_peaks.h"
#include "optest/timing/sampler.h"

namespace optest {
namespace {

// A kernel that has passed on these very inputs can't plead precision or a convention.
void fail(pb::CaseResult& result, pb::Failure failure, std::string_view message) {
  result.set_status(pb::FAILED);
  result.set_failure(failure);
  result.set_severity(pb::WRONG);
  result.set_message(printable(message));
  for (pb::Finding& finding : *result.mutable_diagnosis()) finding.clear_remedy();
}

constexpr uint32_t kProcessesToConfirm = 3;
// With so many the gate is red for certain, and restarting a framework takes seconds.
constexpr int kEnoughConfirmed = 3;

void leave_unpaired(const std::string& problem, pb::CaseResult& result) {
  result.clear_against();
  result.mutable_against()->set_problem(printable(first_line(problem)));
}

}  // namespace

Timer::Timer(TimerOptions options, RunOptions judging, pb::Run& run)
    : options_(std::move(options)), judging_(std::move(judging)), run_(run) {
  judging_.repeats = 1;
  if (!options_.peak_bytes_per_second && !options_.peak_operations_per_second) return;
  pb::Peaks& peaks = *run.mutable_peaks();
  peaks.set_bytes_per_second(options_.peak_bytes_per_second.value_or(0));
  peaks.set_operations_per_second(options_.peak_operations_per_second.value_or(0));
  peaks.set_source("given by flags");
}

void Timer::observe(const JudgedCall& judged, pb::CaseResult& result) {
  if (result.status() != pb::PASSED || judged.backend == nullptr) return;
  Backend* against = options_.against;
  if (const auto failure = against != nullptr ? failed_rerun(judged, *against) : std::nullopt) {
    leave_unpaired(failure->message(), result);
    against = nullptr;
  }
  time(judged, against, result);
  if (against != nullptr) confirm(judged, *against, result);
  if (result.status() != pb::PASSED) return;
  if (options_.cold_caches && !result.timing().cold_caches()) {
    result.add_notes("timed with warm caches: the plugin has its own timer, and left them alone");
  }

  // A kernel that keeps state may be right at first, and fast and wrong from then on.
  if (const auto failure = failed_rerun(judged, *judged.backend)) {
    // Such as memory that ran out on our side, which says nothing of the kernel.
    if (failure->status() == pb::INVALID) {
      result.set_status(pb::INVALID);
      result.set_message(failure->message() + "\nso it could not be judged again once timed");
      return;
    }
    *result.mutable_accuracy() = failure->accuracy();
    *result.mutable_diagnosis() = failure->diagnosis();
    *result.mutable_outputs() = failure->outputs();
    result.set_output(failure->output());
    fail(result, failure->failure(),
         failure->message() + "\nthis was after it had been timed; the same inputs passed before");
  }
}

// A process can be a quarter off, by where its code, data and threads lie, and no number of its
// samples would show that. So a change must hold in fresh ones as well.
void Timer::confirm(const JudgedCall& judged, Backend& against, pb::CaseResult& result) {
  const double margin_percent = options_.limits.of(result.op()).time_percent;
  const double margin = std::log1p(margin_percent / 100);
  const auto change = [&] {
    if (result.against().samples().empty()) return 0.0;
    return estimate_log_ratio(result.timing(), result.against()).value;
  };
  int& confirmed = change() > 0 ? confirmed_slower_ : confirmed_faster_;
  if (confirmed >= kEnoughConfirmed) return;
  while (std::abs(change()) > margin && result.timing().processes() < kProcessesToConfirm) {
    judged.backend->restart();
    against.restart();
    time(judged, &against, result);
  }
  if (result.against().samples().empty()) return;
  const std::optional<GateChange> found =
      paired_time_change(result.against(), result.timing(), margin_percent, run_.plan().cases());
  if (found && found->kind != GateChange::Kind::kInconclusive) ++confirmed;
}

// Adds to the samples that there are.
void Timer::time(const JudgedCall& judged, Backend* against, pb::CaseResult& result) {
  // A fresh one, since in place the judged run has overwritten its input.
  StagedCall staged(judged.test, judged.call, *judged.backend, StagedCall::Output::kAsTheCaseSays,
                    kPoisons[0]);
  Request& request = staged.request();
  request.cold_caches = options_.cold_caches;
  // Our own threads would spin for a while yet, on the cores that the kernel needs.
  omp_pause_resource_all(omp_pause_soft);
  size_t in_hand = 0;
  try {
    const std::unique_ptr<Stopwatch> ours = judged.backend->stopwatch(request);
    std::vector<Contender> contenders = {{*ours, *result.mutable_timing()}};
    in_hand = 1;
    const std::unique_ptr<Stopwatch> theirs =
        against != nullptr ? against->stopwatch(request) : nullptr;
    if (theirs) contenders.push_back({*theirs, *result.mutable_against()});
    take_samples(contenders, options_.cap_seconds, in_hand);
    for (const auto& [stopwatch, timing] : contenders) {
      add_rates(result.work(), stopwatch.runs_on_host(), timing);
    }
  } catch (const TimingFailure& failure) {
    if (in_hand > 0) {
      leave_unpaired(failure.what(), result);
      result.clear_timing();
      time(judged, nullptr, result);
      return;
    }
    result.clear_against();
    fail(result, pb::NO_OUTPUT,
         fmt::format("{}\nthis was while it was being timed; the same inputs passed before",
                     failure.what()));
  }
}

std::optional<pb::CaseResult> Timer::failed_rerun(const JudgedCall& judged,
                                                  Backend& backend) const {
  pb::CaseResult result = run_case(judged.test, backend, judging_);
  return result.status() == pb::PASSED ? std::nullopt : std::optional(std::move(result));
}

void Timer::add_rates(const pb::Work& work, bool on_host, pb::Timing& timing) {
  timing.set_bytes_per_second(work.bytes() / timing.median_seconds());
  timing.set_operations_per_second(work.operations() / timing.median_seconds());
  if (on_host) {
    pb::Peaks& peaks = *run_.mutable_peaks();
    if (peaks.bytes_per_second() == 0 || peaks.operations_per_second() == 0) {
      peaks.set_source(peaks.source().empty() ? "measured on the host"
                                              : "one given by a flag, one measured on the host");
    }
    if (peaks.bytes_per_second() == 0) peaks.set_bytes_per_second(measure_bytes_per_second());
    if (peaks.operations_per_second() == 0) {
      peaks.set_operations_per_second(measure_operations_per_second());
    }
  }
  // The host's peaks say nothing of a device.
  const double bytes =
      on_host ? run_.peaks().bytes_per_second() : options_.peak_bytes_per_second.value_or(0);
  const double operations = on_host ? run_.peaks().operations_per_second()
                                    : options_.peak_operations_per_second.value_or(0);
  if (bytes > 0) timing.set_io_efficiency(timing.bytes_per_second() / bytes);
  if (operations > 0) timing.set_compute_efficiency(timing.operations_per_second() / operations);
  if (bytes > 0 && operations > 0) {
    timing.set_bottleneck(timing.io_efficiency() >= timing.compute_efficiency() ? "io" : "compute");
  }
}

}  // namespace optest
