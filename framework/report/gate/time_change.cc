#include "optest/report/gate/time_change.h"

#include <algorithm>
#include <cmath>

#include "optest/report/result_text.h"
#include "optest/report/statistics.h"

namespace optest {
namespace {

using Kind = GateChange::Kind;

constexpr double kFalseAlarmsPerGate = 0.01;
// With less confidence than this that a case is within its margin, it is inconclusive.
constexpr double kDoubt = 0.05;
// Two processes differ in where their code and data lie, which no sample of either can show.
constexpr double kErrorBetweenRuns = 0.03;
// That luck has long tails, however many samples there are. So has Student's t for this few.
constexpr uint32_t kMostSamplesBetweenRuns = 9;

GateChange change(Kind kind, std::string numbers) {
  return {kind, GateChange::Subject::kTime, std::move(numbers)};
}

double percent(double log_ratio) { return 100 * std::expm1(log_ratio); }

std::optional<GateChange> decide(const MedianEstimate& ratio, const std::string& evidence,
                                 double margin_percent, size_t tests) {
  const double margin = std::log1p(margin_percent / 100);
  const double needed = kFalseAlarmsPerGate / static_cast<double>(tests);
  MedianEstimate size = ratio;
  size.value = std::abs(ratio.value);
  if (size.value > margin) {
    // Against half the margin rather than nothing, as enough samples make any bias significant.
    const double chance = chance_of_exceeding(size, margin / 2);
    const Kind kind = ratio.value > 0 ? Kind::kRegression : Kind::kImprovement;
    return change(
        chance < needed ? kind : Kind::kInconclusive,
        fmt::format("{}; margin {:g}%; p {}, needs under {:.1g}", evidence, margin_percent,
                    chance < 1e-12 ? "< 1e-12" : fmt::format("= {:.1g}", chance), needed));
  }
  if (1 - chance_of_exceeding(ratio, margin) < kDoubt) return std::nullopt;
  return change(Kind::kInconclusive,
                fmt::format("{}; too noisy to rule out {:g}% more", evidence, margin_percent));
}

std::string evidence_of(const pb::Timing& before, const pb::Timing& now,
                        const MedianEstimate& ratio, const std::string& samples) {
  return fmt::format("{} -> {}, {:+.1f}% with a standard error of {:.1f}% ({})",
                     seconds_text(before.median_seconds()), seconds_text(now.median_seconds()),
                     percent(ratio.value), 100 * ratio.standard_error, samples);
}

std::optional<GateChange> unlike_methods(const pb::Timing& before, const pb::Timing& now) {
  if (before.cold_caches() != now.cold_caches()) {
    const auto word = [](const pb::Timing& timing) {
      return timing.cold_caches() ? "cold" : "warm";
    };
    return change(Kind::kInconclusive, fmt::format("timed with {} caches before, and {} ones now",
                                                   word(before), word(now)));
  }
  if (before.clock() == now.clock()) return std::nullopt;
  return change(Kind::kInconclusive, fmt::format("timed by the {}'s clock before, and the {}'s now",
                                                 before.clock(), now.clock()));
}

}  // namespace

std::optional<GateChange> paired_time_change(const pb::Timing& against, const pb::Timing& now,
                                             double margin_percent, size_t tests) {
  if (against.samples().empty() || now.samples().empty()) {
    return change(Kind::kInconclusive, "the other build was not timed: " + against.problem());
  }
  if (auto unlike = unlike_methods(against, now)) return unlike;
  const MedianEstimate ratio = estimate_log_ratio(now, against);
  std::string samples = fmt::format("{} pairs", ratio.count);
  const std::vector<double> by_process = log_ratios_by_process(now, against);
  bool agreed = true;
  for (size_t i = 0; i < by_process.size() && by_process.size() > 1; ++i) {
    samples += fmt::format("{} {:+.0f}%", i == 0 ? "; by process" : ",", percent(by_process[i]));
    const double along = ratio.value > 0 ? by_process[i] : -by_process[i];
    agreed = agreed && along > std::log1p(margin_percent / 100) / 2;
  }
  std::optional<GateChange> found =
      decide(ratio, evidence_of(against, now, ratio, samples), margin_percent, tests);
  if (found && !agreed) found->kind = Kind::kInconclusive;
  return found;
}

std::optional<GateChange> separate_time_change(const pb::Timing& before, const pb::Timing& now,
                                               double margin_percent, size_t tests) {
  if (auto unlike = unlike_methods(before, now)) return unlike;
  const bool yardsticks = before.yardstick_seconds() > 0 && now.yardstick_seconds() > 0;
  const double drift =
      yardsticks ? std::log(now.yardstick_seconds() / before.yardstick_seconds()) : 0;
  // A machine that was unsteady within a run, or changed between them, leaves that much in doubt.
  const double unsteadiness = std::max(before.spread(), now.spread()) / 2;
  const double error = std::hypot(std::hypot(before.standard_error(), now.standard_error()),
                                  std::hypot(kErrorBetweenRuns, unsteadiness, drift));
  const MedianEstimate ratio{
      std::log(now.median_seconds() / before.median_seconds()), error,
      std::min({before.sample_count(), now.sample_count(), kMostSamplesBetweenRuns})};
  std::string samples = fmt::format("{} and {} samples", before.sample_count(), now.sample_count());
  if (std::abs(drift) > 0.01) {
    samples += fmt::format("; a fixed loop took {:+.0f}%", percent(drift));
  }
  return decide(ratio, evidence_of(before, now, ratio, samples), margin_percent, tests);
}

}  // namespace optest
