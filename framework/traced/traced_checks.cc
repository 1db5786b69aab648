#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <unordered_set>
#include <utility>

#include "optest/tensor/rounding.h"
#include "optest/traced/traced_output.h"

namespace optest {
namespace {

// Equal values have equal errors, so each counts once. Fewer than this give no steady mean.
constexpr size_t kLeastDistinct = 256;
// A mean over this many is settled to two digits. Larger outputs are sampled in whole blocks.
constexpr int64_t kMostSampled = int64_t{1} << 13;
constexpr double kRmsOfIndependentErrors = 3;

// Where all elements share one error, as a row shares its denominator's, their mean is a single
// sample, and may be as large as any single element's.
double rms_threshold(const TracedOutput& traced) {
  const auto found = traced.arrays.find("coherence");
  const double coherence = found == traced.arrays.end() ? 0 : found->second.to_doubles().at(0);
  const double least = kRmsOfIndependentErrors * kRmsOfIndependentErrors;
  const double most = kTracedDeviations * kTracedDeviations;
  return std::sqrt(least + (most - least) * coherence * coherence);
}

// Catches an error that is everywhere, yet too small to put any one element past its limit.
std::optional<Check> check_rms(const TracedOutput& traced, const Tensor& output,
                               const Limit& limit) {
  const Tensor deviations = traced.per_element("deviation");
  if (!deviations.present()) return std::nullopt;
  const Tensor exact = traced.per_element("exact");
  const NumberFormat& format = format_of(traced.dtype);
  const double least_normal = power_of_two(format.min_exponent);
  // A rounding is spread evenly over its limit, which a contract may have widened.
  const double ulps = std::max(limit.ulps, 0.5);

  std::unordered_set<double> seen;
  seen.reserve(std::min(output.size(), kMostSampled));
  double squares = 0;
  std::array<double, kBlockSize> got;
  std::array<double, kBlockSize> expected;
  std::array<double, kBlockSize> deviation;
  const int64_t step = kBlockSize * (1 + output.size() / kMostSampled);
  for (int64_t first = 0; first < output.size(); first += step) {
    const size_t count = std::min(kBlockSize, output.size() - first);
    output.read(first, std::span(got.data(), count));
    exact.read(first, std::span(expected.data(), count));
    deviations.read(first, std::span(deviation.data(), count));
    for (size_t i = 0; i < count; ++i) {
      const double error = got[i] - expected[i];
      // Moved and unjudged elements have no deviation, and subnormal ones may be flushed.
      const bool counted =
          deviation[i] > 0 && std::isfinite(error) && std::abs(expected[i]) >= least_normal;
      if (!counted || !seen.insert(expected[i]).second) continue;
      const double rounding = ulps * ulp_at(expected[i], format) + limit.absolute;
      const double share =
          error / std::hypot(limit.slack_factor * deviation[i], rounding / std::sqrt(3.0));
      squares += share * share;
    }
  }
  if (seen.size() < kLeastDistinct) return std::nullopt;
  const double rms = std::sqrt(squares / static_cast<double>(seen.size()));
  const double threshold = rms_threshold(traced);
  return Check{"rms_deviations", rms, threshold,
               fmt::format("the root mean square of the error over the noise that the reference "
                           "allows, on {} distinct values",
                           seen.size()),
               rms <= threshold};
}

// Each of two tied positions may name either value, but they may not both name the same one.
std::optional<Check> check_distinct(const TracedOutput& traced, const Tensor& output) {
  const Tensor row_array = traced.per_element("row");
  if (!row_array.present()) return std::nullopt;
  const std::vector<int64_t> rows = row_array.to_integers();
  const std::vector<int64_t> indices = output.to_integers();
  std::vector<std::pair<int64_t, int64_t>> named;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] >= 0) named.emplace_back(rows[i], indices[i]);
  }
  std::ranges::sort(named);
  const size_t repeats = std::ranges::unique(named).size();
  return Check{"repeated_indices", static_cast<double>(repeats), 0,
               "tied indices may come in any order, but must be distinct", repeats == 0};
}

}  // namespace

void add_traced_checks(const TracedOutput& traced, const Tensor& output, const Limit& limit,
                       Verdict& verdict) {
  // The judge counts an unjudged element only if it misses; one that matches proves as little.
  if (const Tensor unjudged = traced.per_element("unjudged"); unjudged.present()) {
    verdict.counts.judged = std::ranges::count(unjudged.to_integers(), 0);
    verdict.counts.unjudged = output.size() - verdict.counts.judged;
  }
  if (verdict.counts.wrong > 0) return;
  if (auto rms = check_rms(traced, output, limit)) verdict.checks.push_back(*std::move(rms));
  if (auto distinct = check_distinct(traced, output)) {
    verdict.checks.push_back(*std::move(distinct));
  }
}

}  // namespace optest
