#include "optest/timing/sampler.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "optest/report/statistics.h"

namespace optest {
namespace {

// Long enough to outlast the caches' refilling, and short enough to fit between interruptions.
constexpr double kBurstSeconds = 0.5e-3;
constexpr int kMostCallsInBurst = 256;
constexpr double kWarmUpSeconds = 0.01;
// No gate could conclude anything from fewer, so these are taken even past the cap.
constexpr int kLeastSamples = 10;
constexpr int kLeastSamplesToSettle = 30;
constexpr int kMostSamples = 2000;
constexpr double kSettledError = 0.01;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// It is bound by the core's throughput, as kernels are, and so feels a lower clock or a busy
// hyperthread.
double time_yardstick() {
  static std::array<uint32_t, 4096> words{};
  double least = 1;
  // The first lap only wakes the caches and the vector unit.
  for (int lap = 0; lap < 4; ++lap) {
    const double start = now();
    for (uint32_t round = 0; round < 8; ++round) {
      for (uint32_t& word : words) word = (word ^ (word >> 3)) + round;
      asm volatile("" : : "r"(words.data()) : "memory");
    }
    least = std::min(least, now() - start);
  }
  return least;
}

class Sampler {
 public:
  Sampler(std::span<const Contender> contenders, size_t& in_hand)
      : contenders_(contenders),
        in_hand_(in_hand),
        fixed_calls_(static_cast<int>(contenders.front().timing.calls_per_sample())),
        calls_(std::max(fixed_calls_, 1)) {}

  // Also finds how many calls make a burst. It goes by our own clock, as a device's may leave out
  // most of what a call takes.
  void warm_up(double seconds) {
    const double start = now();
    for (bool growing = true; growing || now() - start < seconds;) {
      double longest = 0;
      for (in_hand_ = 0; in_hand_ < contenders_.size(); ++in_hand_) {
        const double before = now();
        contenders_[in_hand_].stopwatch.burst(calls_, sched_getcpu());
        longest = std::max(longest, now() - before);
      }
      growing = fixed_calls_ == 0 && longest < kBurstSeconds && calls_ < kMostCallsInBurst;
      if (growing) calls_ *= 2;
    }
  }

  // Each build runs on the same core, straight after the other, so neither has an advantage.
  void sample_each() {
    const int core = sched_getcpu();
    for (in_hand_ = 0; in_hand_ < contenders_.size(); ++in_hand_) {
      const auto& [stopwatch, timing] = contenders_[in_hand_];
      yardsticks_.push_back(time_yardstick());
      timing.add_samples(static_cast<float>(estimate_median(stopwatch.burst(calls_, core)).value));
    }
  }

  bool has_settled() const {
    const pb::Timing& first = contenders_.front().timing;
    const MedianEstimate estimate = contenders_.size() == 1
                                        ? estimate_log_time(first)
                                        : estimate_log_ratio(first, contenders_.back().timing);
    return estimate.standard_error < kSettledError;
  }

  void summarise(bool settled) const {
    for (const auto& [stopwatch, timing] : contenders_) {
      summarise_samples(timing);
      timing.set_calls_per_sample(calls_);
      timing.set_clock(stopwatch.has_device_clock() ? "device" : "host");
      timing.set_cold_caches(stopwatch.has_cold_caches());
      timing.set_settled(settled);
      timing.set_processes(timing.processes() + 1);
      if (!stopwatch.has_device_clock()) {
        timing.set_yardstick_seconds(estimate_median(yardsticks_).value);
      }
    }
  }

 private:
  std::span<const Contender> contenders_;
  size_t& in_hand_;
  int fixed_calls_;  // by the samples that there are already
  int calls_;
  std::vector<double> yardsticks_;
};

}  // namespace

void take_samples(std::span<const Contender> contenders, double cap_seconds, size_t& in_hand) {
  Sampler sampler(contenders, in_hand);
  const double cap = cap_seconds * static_cast<double>(contenders.size());
  sampler.warm_up(std::min(kWarmUpSeconds, cap / 10));
  if (const pb::Timing& earlier = contenders.front().timing; earlier.processes() > 0) {
    const uint32_t each = earlier.sample_count() / earlier.processes();
    for (uint32_t i = 0; i < each; ++i) sampler.sample_each();
    sampler.summarise(sampler.has_settled());
    return;
  }
  const double start = now();
  bool settled = false;
  for (int taken = 1; taken <= kMostSamples && !settled; ++taken) {
    sampler.sample_each();
    settled = taken >= kLeastSamplesToSettle && taken % 10 == 0 && sampler.has_settled();
    if (taken >= kLeastSamples && now() - start > cap) break;
  }
  sampler.summarise(settled);
}

}  // namespace optest
