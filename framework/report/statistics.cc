#include "optest/report/statistics.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <limits>

namespace optest {
namespace {

// A device's timer may read zero.
constexpr double kShortestTime = 1e-12;

double log_of(float seconds) {
  return std::log(std::isfinite(seconds) && seconds > kShortestTime ? seconds : kShortestTime);
}

double quantile(const std::vector<double>& sorted, double share) {
  const double position = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

std::vector<double> log_ratios(const pb::Timing& timing, const pb::Timing& against) {
  std::vector<double> logs(std::min(timing.samples_size(), against.samples_size()));
  for (int i = 0; i < std::ssize(logs); ++i) {
    logs[i] = log_of(timing.samples(i)) - log_of(against.samples(i));
  }
  return logs;
}

}  // namespace

MedianEstimate estimate_median(std::vector<double> values) {
  constexpr double kZ = 2.576;  // of a 99% interval
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  const double rank = std::round((count + 1) / 2 - kZ * std::sqrt(count / 4));
  const auto outer = static_cast<size_t>(std::max(rank, 1.0)) - 1;
  return {quantile(values, 0.5), (values[values.size() - 1 - outer] - values[outer]) / (2 * kZ),
          values.size()};
}

MedianEstimate estimate_log_time(const pb::Timing& timing) {
  std::vector<double> logs(timing.samples_size());
  std::ranges::transform(timing.samples(), logs.begin(), log_of);
  return estimate_median(std::move(logs));
}

MedianEstimate estimate_log_ratio(const pb::Timing& timing, const pb::Timing& against) {
  return estimate_median(log_ratios(timing, against));
}

std::vector<double> log_ratios_by_process(const pb::Timing& timing, const pb::Timing& against) {
  const std::vector<double> logs = log_ratios(timing, against);
  const int64_t processes = std::clamp<int64_t>(timing.processes(), 1, std::ssize(logs));
  const int64_t each = std::ssize(logs) / processes;
  std::vector<double> medians(processes);
  for (int64_t i = 0; i < processes; ++i) {
    medians[i] = estimate_median({logs.begin() + i * each, logs.begin() + (i + 1) * each}).value;
  }
  return medians;
}

void summarise_samples(pb::Timing& timing) {
  std::vector<double> sorted(timing.samples().begin(), timing.samples().end());
  std::ranges::sort(sorted);
  const double median = std::max(quantile(sorted, 0.5), kShortestTime);
  timing.set_median_seconds(median);
  timing.set_spread((quantile(sorted, 0.75) - quantile(sorted, 0.25)) / median);
  timing.set_standard_error(estimate_log_time(timing).standard_error);
  timing.set_sample_count(timing.samples_size());
}

double chance_of_exceeding(const MedianEstimate& estimate, double bound) {
  if (estimate.count < 2) return 1;
  const double error = std::max(estimate.standard_error, std::numeric_limits<double>::epsilon());
  return student_tail((estimate.value - bound) / error, estimate.count - 1);
}

double student_tail(double t, size_t degrees) {
  if (std::isnan(t)) return t;
  // More degrees hardly change the tail, and fewer only make a significant result rarer.
  const boost::math::students_t distribution(static_cast<double>(std::min<size_t>(degrees, 200)));
  return cdf(complement(distribution, t));
}

}  // namespace optest
