#include "optest/judge/distribution.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <unordered_map>
#include <utility>

namespace optest {
namespace {

// A case makes fewer than this many tests, and each gets its share of the false alarms.
constexpr double kMostTests = 1000;
const double kMostSurprise = std::log10(kMostTests / kFalseAlarmRate);
// Bounds the memory. Further samples are held to the range alone.
constexpr int64_t kMostSamples = int64_t{1} << 24;
constexpr int kCells = 8;

using Samples = std::span<const double>;

std::vector<double> samples_of(const Tensor& output) {
  std::vector<double> samples(std::min(output.size(), kMostSamples));
  output.read(0, samples);
  return samples;
}

// -log10 of Chernoff's bound on the chance of `hits` in `trials`, each of a chance in [low, high].
double surprise(double hits, double trials, double low, double high) {
  if (trials == 0) return 0;
  const double share = hits / trials;
  const double p = std::clamp(share, std::max(low, 0.0), std::min(high, 1.0));
  const auto term = [](double a, double b) { return a == 0 ? 0 : a * std::log10(a / b); };
  return trials * (term(share, p) + term(1 - share, 1 - p));
}

Check significance(std::string metric, double value, std::string evidence) {
  return {std::move(metric), std::min(value, 1e6), kMostSurprise, std::move(evidence),
          value <= kMostSurprise};
}

double quantile(const Law& law, double p) {
  double low = law.least;
  double high = law.bound;
  for (int step = 0; step < 60; ++step) {
    (law.cdf((low + high) / 2) < p ? low : high) = (low + high) / 2;
  }
  return high;
}

Check check_range(const Law& law, const Tensor& output) {
  int64_t outside = 0;
  std::string example;
  std::vector<double> block;
  for (int64_t first = 0; first < output.size(); first += kPartSize) {
    block.resize(std::min(kPartSize, output.size() - first));
    output.read(first, block);
    for (const double x : block) {
      if ((std::isnan(x) || x < law.least || x >= law.bound) && outside++ == 0) {
        example = fmt::format(", such as {}", x);
      }
    }
  }
  return {"range", static_cast<double>(outside), 0,
          fmt::format("outputs outside [{}, {}){}", law.least, law.bound, example), outside == 0};
}

// Counts below each cut, and between neighbouring cuts, which are at the chances `cuts`.
Check check_counts(const char* metric, const Law& law, DType dtype, Samples sorted,
                   const std::vector<double>& cuts) {
  const auto n = static_cast<double>(sorted.size());
  Check worst = significance(metric, 0, "");
  const auto test = [&](double from, double to) {
    const auto moved = [&](double x, double sign) {
      return std::isinf(x) ? law.cdf(x) : law.cdf(x + sign * law.resolution(x, dtype));
    };
    const auto hits = static_cast<double>(std::ranges::lower_bound(sorted, to) -
                                          std::ranges::lower_bound(sorted, from));
    const double value =
        surprise(hits, n, moved(to, -1) - moved(from, 1), moved(to, 1) - moved(from, -1));
    if (value < worst.value) return;
    worst = significance(
        metric, value,
        fmt::format("{} of {} outputs lie in [{:.4g}, {:.4g}), where about {:.0f} should", hits, n,
                    from, to, n * (law.cdf(to) - law.cdf(from))));
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double previous = -kInfinity;
  for (const double p : cuts) {
    const double x = quantile(law, p);
    test(p < 0.5 ? -kInfinity : x, p < 0.5 ? x : kInfinity);
    if (p < 0.5) test(x, quantile(law, 1 - p));
    test(std::exchange(previous, x), x);
  }
  return worst;
}

// A sound generator reaches at least the grid of our own uniform.
Check check_resolution(DType dtype, Samples sorted) {
  int64_t distinct = sorted.empty() ? 0 : 1;
  for (size_t i = 1; i < sorted.size(); ++i) distinct += sorted[i] != sorted[i - 1] ? 1 : 0;
  const int64_t grid = int64_t{1} << format_of(dtype).fraction_bits;
  const int64_t least = sorted.size() < 1000 ? 0 : std::min(std::ssize(sorted), grid) / 4;
  return {"distinct_values", static_cast<double>(distinct), static_cast<double>(least),
          "too few random bits reach each output", distinct >= least};
}

struct Repeat {
  int64_t first = -1;
  int64_t second = -1;
};

// A run that `a` holds, and `b` too at another place if they are one. It is long enough for 96
// random bits, so chance does not repeat it.
Repeat find_shared_run(DType dtype, Samples a, Samples b) {
  constexpr uint64_t kBase = 0x9E3779B97F4A7C15;
  const int64_t width = 96 / format_of(dtype).fraction_bits + 1;
  const auto hash_at = [&](Samples samples, int64_t first) {
    uint64_t hash = 0;
    for (const double x : samples.subspan(first, width)) {
      hash = std::rotl(hash * kBase, 29) + std::bit_cast<uint64_t>(x);
    }
    return hash;
  };
  std::unordered_map<uint64_t, int64_t> starts;
  // Anchors a few runs apart still meet any repeated block of 64 or more.
  const int64_t apart = std::max(width, std::ssize(a) > 100'000 ? 64 - width : 0);
  for (int64_t i = 0; i + width <= std::ssize(a); i += apart) starts.emplace(hash_at(a, i), i);
  for (int64_t j = 0; j + width <= std::ssize(b); ++j) {
    const auto found = starts.find(hash_at(b, j));
    if (found == starts.end() || (a.data() == b.data() && found->second == j)) continue;
    if (std::ranges::equal(a.subspan(found->second, width), b.subspan(j, width))) {
      return {found->second, j};
    }
  }
  return {};
}

std::vector<uint8_t> cells_of(const Law& law, Samples samples) {
  std::vector<double> cuts;
  for (int cell = 1; cell < kCells; ++cell) {
    cuts.push_back(quantile(law, static_cast<double>(cell) / kCells));
  }
  std::vector<uint8_t> cells(samples.size());
  std::ranges::transform(samples, cells.begin(), [&](double x) {
    return static_cast<uint8_t>(std::ranges::count_if(cuts, [x](double cut) { return cut <= x; }));
  });
  return cells;
}

// Unrelated samples share a cell, or lie in mirrored cells, one time in kCells. The pairs that
// are counted have no sample in common.
Check check_pairs(const char* metric, const std::string& what,
                  const std::vector<std::pair<uint8_t, uint8_t>>& pairs) {
  constexpr double kChance = 1.0 / kCells;
  constexpr double kUnevenCells = 0.002;  // as a coarse type makes them
  const auto n = static_cast<double>(pairs.size());
  Check worst = significance(metric, 0, what);
  for (const bool mirrored : {false, true}) {
    const auto hits = static_cast<double>(std::ranges::count_if(pairs, [&](const auto& pair) {
      return pair.first == (mirrored ? kCells - 1 - pair.second : pair.second);
    }));
    const double value = surprise(hits, n, kChance - kUnevenCells, kChance + kUnevenCells);
    if (value <= worst.value) continue;
    worst = significance(metric, value,
                         fmt::format("{} fall in {} eighths of the distribution {} times in {}",
                                     what, mirrored ? "opposite" : "the same", hits, n));
  }
  return worst;
}

Check check_neighbours(const std::vector<uint8_t>& cells) {
  Check worst = significance("neighbours", 0, "");
  for (const size_t lag : {1, 2, 3, 4, 8}) {
    std::vector<std::pair<uint8_t, uint8_t>> pairs;
    for (size_t i = 0; i + lag < cells.size(); ++i) {
      if (i / lag % 2 == 0) pairs.emplace_back(cells[i], cells[i + lag]);
    }
    Check check = check_pairs("neighbours", fmt::format("outputs {} apart", lag), pairs);
    if (check.value >= worst.value) worst = std::move(check);
  }
  return worst;
}

}  // namespace

Verdict judge_distribution(const Law& law, const Tensor& output) {
  Verdict verdict;
  verdict.counts.judged = output.size();
  verdict.checks.push_back(check_range(law, output));
  if (!verdict.passed()) return verdict;

  const DType dtype = output.dtype();
  const std::vector<double> samples = samples_of(output);
  std::vector<double> sorted = samples;
  std::ranges::sort(sorted);
  std::vector<double> body;
  std::vector<double> tails;
  for (int i = 1; i < 32; ++i) body.push_back(i / 32.0);
  for (int bits = 24; bits > 5; --bits) {
    tails.insert(tails.end(), {std::ldexp(1, -bits), 1 - std::ldexp(1, -bits)});
  }
  std::ranges::sort(tails);
  const Repeat repeat = find_shared_run(dtype, samples, samples);
  verdict.checks.insert(
      verdict.checks.end(),
      {check_counts("distribution", law, dtype, sorted, body),
       check_counts("tails", law, dtype, sorted, tails),
       check_resolution(dtype, sorted),
       {"repeated_blocks", repeat.first < 0 ? 0.0 : 1.0, 0,
        repeat.first < 0 ? "none"
                         : fmt::format("the outputs from {} on come again from {} on", repeat.first,
                                       repeat.second),
        repeat.first < 0},
       check_neighbours(cells_of(law, samples))});
  for (Check& check : std::span(verdict.checks).subspan(1)) check.kind = Check::Kind::kDistribution;
  return verdict;
}

Check check_independence(const Law& law, const Tensor& output, const Tensor& other,
                         const std::string& change) {
  const std::vector<double> a = samples_of(output);
  const std::vector<double> b = samples_of(other);
  if (const Repeat repeat = find_shared_run(output.dtype(), a, b); repeat.first >= 0) {
    return {"independent_seeds", 1, 0,
            fmt::format("with {}, the outputs from {} on come again from {} on", change,
                        repeat.first, repeat.second),
            false};
  }
  std::vector<std::pair<uint8_t, uint8_t>> pairs(a.size());
  std::ranges::transform(cells_of(law, a), cells_of(law, b), pairs.begin(),
                         [](uint8_t x, uint8_t y) { return std::pair(x, y); });
  return check_pairs("independent_seeds", "these outputs and those with " + change, pairs);
}

}  // namespace optest
