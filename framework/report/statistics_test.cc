#include "optest/report/statistics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "optest/report/gate/time_change.h"

namespace optest {
namespace {

std::mt19937_64 seeded(uint64_t seed) { return std::mt19937_64(seed); }

using Kind = GateChange::Kind;

TEST(Statistics, StudentsTailMatchesThePrintedTables) {
  EXPECT_NEAR(student_tail(12.706, 1), 0.025, 1e-5);
  EXPECT_NEAR(student_tail(2.920, 2), 0.05, 1e-4);
  EXPECT_NEAR(student_tail(3.250, 9), 0.005, 1e-5);
  EXPECT_NEAR(student_tail(3.646, 30), 0.0005, 1e-6);
  EXPECT_NEAR(student_tail(-1.812, 10), 0.95, 1e-4);
}

TEST(Statistics, TheErrorOfAMedianIsThatOfTheory) {
  std::mt19937_64 random = seeded(1);
  std::normal_distribution<double> normal(5, 2);
  constexpr int kSeries = 200;
  double medians = 0;
  double errors = 0;
  for (int series = 0; series < kSeries; ++series) {
    std::vector<double> values(400);
    for (double& value : values) value = normal(random);
    const MedianEstimate estimate = estimate_median(values);
    medians += estimate.value;
    errors += estimate.standard_error;
  }
  EXPECT_NEAR(medians / kSeries, 5, 0.05);
  EXPECT_NEAR(errors / kSeries, 1.2533 * 2 / std::sqrt(400), 0.01);
}

// With noise of that size, and one sample in ten interrupted.
pb::Timing noisy(double seconds, double noise, int count, std::mt19937_64& random) {
  std::lognormal_distribution<double> usual(std::log(seconds), noise);
  pb::Timing timing;
  for (int i = 0; i < count; ++i) {
    timing.add_samples(static_cast<float>(usual(random) * (random() % 10 == 0 ? 20 : 1)));
  }
  summarise_samples(timing);
  return timing;
}

bool is(Kind kind, const std::optional<GateChange>& change) {
  return change && change->kind == kind;
}

TEST(TimeChange, NoiseAloneRaisesNoAlarmInAnyOfManyCases) {
  std::mt19937_64 random = seeded(2);
  int unsure = 0;
  for (int i = 0; i < 2000; ++i) {
    const pb::Timing a = noisy(1, 0.3, 30, random);
    const pb::Timing b = noisy(1, 0.3, 30, random);
    EXPECT_FALSE(is(Kind::kRegression, paired_time_change(a, b, 10, 2000)));
    EXPECT_FALSE(is(Kind::kRegression, separate_time_change(a, b, 10, 2000)));
    unsure += is(Kind::kInconclusive, paired_time_change(a, b, 10, 2000)) ? 1 : 0;
  }
  EXPECT_GT(unsure, 1000);
}

TEST(TimeChange, AChangeMustBeBothSignificantAndLarge) {
  std::mt19937_64 random = seeded(3);
  const pb::Timing before = noisy(1, 0.02, 200, random);
  const auto against = [&](double seconds) {
    return paired_time_change(before, noisy(seconds, 0.02, 200, random), 10, 100);
  };
  EXPECT_TRUE(is(Kind::kRegression, against(1.2)));
  EXPECT_TRUE(is(Kind::kImprovement, against(0.8)));
  EXPECT_FALSE(against(1.05));
}

TEST(TimeChange, MoreCasesNeedMoreEvidence) {
  std::mt19937_64 random = seeded(4);
  const pb::Timing before = noisy(1, 0.01, 30, random);
  const pb::Timing now = noisy(1.2, 0.01, 30, random);
  EXPECT_TRUE(is(Kind::kRegression, separate_time_change(before, now, 10, 1)));
  EXPECT_TRUE(is(Kind::kInconclusive, separate_time_change(before, now, 10, 10'000)));
}

TEST(TimeChange, ASlowerMachineIsNotASlowerKernel) {
  std::mt19937_64 random = seeded(5);
  pb::Timing before = noisy(1, 0.01, 100, random);
  pb::Timing now = noisy(1.5, 0.01, 100, random);
  before.set_yardstick_seconds(1e-5);
  now.set_yardstick_seconds(1e-5);
  EXPECT_TRUE(is(Kind::kRegression, separate_time_change(before, now, 10, 1)));
  now.set_yardstick_seconds(1.5e-5);
  EXPECT_TRUE(is(Kind::kInconclusive, separate_time_change(before, now, 10, 1)));
}

}  // namespace
}  // namespace optest
