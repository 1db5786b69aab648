#include "optest/judge/direction_checks.h"

#include <cmath>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "optest/judge/metric_constants.h"
#include "optest/judge/pairs.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

// Bounds the memory of the sets. A mean over this many is settled to three digits.
constexpr size_t kMostDistinct = size_t{1} << 20;

struct Mean {
  double sum = 0;
  double count = 0;

  void add(double term) {
    sum += term;
    ++count;
  }
  double value() const { return count == 0 ? 0 : sum / count; }
};

}  // namespace

Check check_bias(const Reference& reference, const Tensor& golden, const Tensor& output,
                 const Limit& limit) {
  const NumberFormat& format = format_of(limit.dtype);
  std::unordered_set<double> seen;
  std::map<double, Mean> by_result;
  Mean overall;
  for (int64_t part = 0; part < reference.parts && seen.size() < kMostDistinct; ++part) {
    visit_pairs(reference, part, golden, {output}, [&](const Pairs& pairs) {
      for (size_t i = 0; i < pairs.expected.size(); ++i) {
        const double r = pairs.expected[i];
        const double y = pairs.results[0][i];
        const double ulp = ulp_at(r, format);
        const double extra =
            limit.absolute + (pairs.slack.empty() ? 0 : limit.slack_factor * pairs.slack[i]);
        // One that is further off passed on a second look, with a wider slack than this.
        const bool counted = std::abs(y - r) <= limit.ulps * ulp + extra &&
                             extra < kWidestSlackForBias * ulp &&
                             std::abs(r) >= power_of_two(format.min_exponent);
        if (!counted || !seen.insert(r).second) continue;
        const double rounded = round_to_grid(r, format);
        (limit.rounds_twice ? by_result[rounded] : overall)
            .add((y - rounded) * std::copysign(1 / ulp, r));
      }
    });
  }
  // A second rounding moves neighbouring results alike, so a dense cluster of them may well lean.
  constexpr size_t kLeastResults = 128;
  for (const auto& [result, mean] : by_result) overall.add(mean.value());
  const bool enough = seen.size() >= kLeastDistinctForBias &&
                      (!limit.rounds_twice || by_result.size() >= kLeastResults);
  const double bias = overall.value();
  return {"bias",
          bias,
          kBiasThreshold,
          fmt::format("the mean error in ULP over {} distinct values leans {} zero", seen.size(),
                      bias < 0 ? "toward" : "away from"),
          !enough || std::abs(bias) <= kBiasThreshold,
          Check::Kind::kBias};
}

Check check_diff4(const Reference& reference, const Tensor& golden, const Tensor& output,
                  double threshold) {
  std::set<std::pair<double, double>> unequal;
  size_t below = 0;
  for (int64_t part = 0; part < reference.parts && unequal.size() < kMostDistinct; ++part) {
    visit_pairs(reference, part, golden, {output}, [&](const Pairs& pairs) {
      for (size_t i = 0; i < pairs.expected.size(); ++i) {
        const double r = round_to(output.dtype(), pairs.expected[i]);
        const double y = pairs.results[0][i];
        if (std::isfinite(y - r) && y != r && unequal.emplace(y, r).second && y < r) ++below;
      }
    });
  }
  const bool one_sided = below == 0 || below == unequal.size();
  const double share =
      unequal.empty() ? 0 : static_cast<double>(below) / static_cast<double>(unequal.size());
  return {"diff4", share, threshold,
          fmt::format("the case's threshold; of {} unequal pairs, not all may lie on one side",
                      unequal.size()),
          threshold < 0 || unequal.size() < kLeastDistinctForDiff4 || !one_sided};
}

}  // namespace optest
