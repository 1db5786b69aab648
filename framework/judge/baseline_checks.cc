#include "optest/judge/baseline_checks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "optest/base/parallel.h"
#include "optest/judge/pairs.h"
#include "optest/judge/tally.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

double dual_floor(DType dtype) {
  return is_low_precision(dtype) ? power_of_two(-format_of(dtype).fraction_bits - 1) : 0x1p-14;
}

// The kernel's results, but the baseline's wherever the contract admits any, as outside a domain.
std::vector<double> judged_results(DType dtype, const Pairs& pairs, bool costly_second_look) {
  std::vector<double> results = pairs.results[0];
  for (size_t i = 0; i < results.size() && pairs.second_look && !costly_second_look; ++i) {
    const double r = pairs.expected[i];
    if (std::abs(results[i] - r) <= 4 * ulp_at(r, format_of(dtype))) continue;
    const Alternatives others = pairs.second_look(static_cast<int64_t>(i), results[i]);
    if (std::ranges::count(others, Alternative::Kind::kUnjudged, &Alternative::kind) > 0) {
      results[i] = pairs.results[1][i];
    }
  }
  return results;
}

// How one tensor, the kernel's or the baseline's, scores.
struct Score {
  ErrorSums against_rounded;  // for the classic threshold
  bool saw_non_finite = false;
  // For the dual benchmark.
  double count = 0;
  double relative_sum = 0;
  double relative_max = 0;
  double squared_error = 0;
  double small_and_off = 0;

  void add(DType dtype, std::span<const double> got, std::span<const double> expected) {
    const double floor = dual_floor(dtype);
    const double tolerance = is_low_precision(dtype) ? 0x1p-16 : 0x1p-30;
    std::vector<double> finite_got;
    std::vector<double> rounded;
    for (size_t i = 0; i < got.size(); ++i) {
      const double nearest = round_to(dtype, expected[i]);
      if (!std::isfinite(got[i] - nearest)) {
        saw_non_finite = true;
        continue;
      }
      finite_got.push_back(got[i]);
      rounded.push_back(nearest);
      const double error = std::abs(got[i] - expected[i]);
      if (std::abs(expected[i]) < floor) {
        small_and_off += error > tolerance ? 1 : 0;
        continue;
      }
      const double relative = error / (std::abs(expected[i]) + 1e-7);
      count += 1;
      relative_sum += relative;
      relative_max = std::max(relative_max, relative);
      squared_error += error * error;
    }
    against_rounded.merge(measure_block(dtype, finite_got, rounded));
  }

  void merge(const Score& other) {
    against_rounded.merge(other.against_rounded);
    saw_non_finite |= other.saw_non_finite;
    count += other.count;
    relative_sum += other.relative_sum;
    relative_max = std::max(relative_max, other.relative_max);
    squared_error += other.squared_error;
    small_and_off += other.small_and_off;
  }

  double mean_relative() const { return relative_sum / std::max(count, 1.0); }
  double rmse() const { return std::sqrt(squared_error / std::max(count, 1.0)); }
};

std::vector<Check> classic(DType dtype, const Score& kernel, const Score& baseline) {
  const Metrics ours = Tally{kernel.against_rounded}.metrics();
  const Metrics theirs = Tally{baseline.against_rounded}.metrics();
  const double floor = is_low_precision(dtype) ? 1e-3 : 1e-5;
  const auto check = [&](const char* metric, double value, double base) -> Check {
    if (baseline.saw_non_finite) {
      return {metric, value, 3e-3, "classic: static, as the data holds NaN or infinity",
              value <= 3e-3};
    }
    const double threshold = std::max(10 * base, floor);
    return {metric, value, threshold,
            fmt::format("classic: the larger of 10 x the baseline's {:.3g} and {}", base, floor),
            value <= threshold};
  };
  return {check("diff1", ours.diff1, theirs.diff1), check("diff2", ours.diff2, theirs.diff2)};
}

std::vector<Check> dual(Method level, DType dtype, const Score& kernel, const Score& baseline) {
  double most = 2;
  double typical = 1.2;
  if (level != Method::kDualL2) {
    most = level == Method::kDualL0 ? 10 : 5;
    typical = level == Method::kDualL0 ? 2 : 1.5;
  }
  const auto check = [&](const char* metric, double value, double base, double ratio) -> Check {
    const double threshold = ratio * std::max(base, dual_floor(dtype));
    return {metric, value, threshold,
            fmt::format("{}: {} x the larger of the baseline's {:.3g} and {:.3g}",
                        kMethodNames[level], ratio, base, dual_floor(dtype)),
            value <= threshold};
  };
  const double small_allowed = 2 * std::max(baseline.small_and_off, 1.0);
  return {check("max_relative", kernel.relative_max, baseline.relative_max, most),
          check("mean_relative", kernel.mean_relative(), baseline.mean_relative(), typical),
          check("rmse", kernel.rmse(), baseline.rmse(), typical),
          {"small_value_errors", kernel.small_and_off, small_allowed,
           fmt::format("{}: twice the baseline's {}, or 2", kMethodNames[level],
                       baseline.small_and_off),
           kernel.small_and_off <= small_allowed}};
}

}  // namespace

std::vector<Check> check_against_baseline(const Reference& reference, const Tensor& output,
                                          const JudgeOptions& options) {
  const DType dtype = output.dtype();
  std::vector<std::array<Score, 2>> parts(reference.parts);
  parallel_for(reference.parts, [&](int64_t part) {
    visit_pairs(
        reference, part, options.golden, {output, options.baseline}, [&](const Pairs& pairs) {
          parts[part][0].add(dtype, judged_results(dtype, pairs, reference.costly_second_look),
                             pairs.expected);
          parts[part][1].add(dtype, pairs.results[1], pairs.expected);
        });
  });
  Score kernel;
  Score baseline;
  for (const auto& [ours, theirs] : parts) {
    kernel.merge(ours);
    baseline.merge(theirs);
  }
  return options.method == Method::kClassic ? classic(dtype, kernel, baseline)
                                            : dual(options.method, dtype, kernel, baseline);
}

}  // namespace optest
