#include "optest/check/draft/fit_limit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "optest/base/names.h"
#include "optest/diagnose/grading.h"
#include "optest/op/operator.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

// The terms of a limit. One is fitted, on top of a given number of ULP.
enum class Term : uint8_t { kUlps, kAbsolute, kTimesInput, kNoise };
constexpr Names<Term, 4> kTermNames{"term",
                                    {"ulps", "absolute", "absolute_times_input", "noise_factor"}};

// One element, with what each term is a multiple of.
struct Sample {
  double error = 0;
  double result = 0;
  std::array<double, 4> units{};
};

using Terms = std::array<double, 4>;

double allowed(const Terms& terms, const Sample& sample) {
  double sum = 0;
  for (size_t i = 0; i < terms.size(); ++i) sum += terms[i] * sample.units[i];
  return sum;
}

struct Samples {
  Terms terms{};  // of the limit as it stands
  std::vector<Sample> elements;
};

// The `imprecise` elements of an output; or with `everyday`, the first few thousand of any kind.
Samples samples_of(const KeptRun& run, size_t index, const Contract& whole, bool everyday) {
  constexpr size_t kEveryday = 4096;
  const Tensor output = run.call().result(index);
  if (!output.present() || !is_float(output.dtype())) return {};
  const Call call = run.call().for_output(index);
  const Operator& op = *call.signature.op;
  const DType dtype = call.signature.data_type();
  const Contract contract = whole.for_call(op.name, dtype);
  const Comparer comparer(call, output, contract);
  const Limit& limit = comparer.limit();
  const std::vector<Mark> marks = grade(comparer, call, output, contract).marks;
  const Tensor operand = op.traits.elementwise && !call.inputs.empty()
                             ? call.inputs[0].broadcast_to(output.shape())
                             : Tensor();
  Samples found{.terms = {limit.ulps, limit.absolute, 0, limit.slack_factor}};
  const auto visit = [&](std::span<const Compared> block) {
    for (const Compared& element : block) {
      const bool imprecise = element.state == Compared::State::kUnsure ||
                             (!marks.empty() && marks[element.position] == Mark::kImprecise);
      if (!std::isfinite(element.expected) || (!everyday && !imprecise)) continue;
      double x = 0;
      if (operand.present()) operand.read(element.position, std::span(&x, 1));
      found.elements.push_back(
          {std::abs(element.got - element.expected),
           std::abs(element.expected),
           {ulp_at(element.expected, format_of(limit.dtype)), 1, std::isfinite(x) ? std::abs(x) : 0,
            std::isfinite(element.slack) ? element.slack : 0}});
    }
    return !everyday || found.elements.size() < kEveryday;
  };
  for (int64_t part = 0; part < comparer.parts() && comparer.compare(part, visit); ++part) {
  }
  return found;
}

// To two significant digits, as a person would write it.
double rounded_up(double value) {
  if (value <= 0 || !std::isfinite(value)) return value;
  const double step = std::pow(10, std::floor(std::log10(value)) - 1);
  return std::ceil(value * (1 + 1e-9) / step) * step;
}

// The least value of one term that admits all these elements.
double needed(Terms terms, Term term, const std::vector<Sample>& elements) {
  const auto i = static_cast<size_t>(term);
  double most = std::exchange(terms[i], 0);
  for (const Sample& element : elements) {
    const double excess = element.error - allowed(terms, element);
    if (excess > 0) most = std::max(most, excess / element.units[i]);
  }
  return rounded_up(most);
}

// How wide a limit is on everyday data.
class Everyday {
 public:
  Everyday(Samples samples, DType dtype) : samples_(std::move(samples)), dtype_(dtype) {}

  // The mean over the elements of log2(limit / ULP).
  double bits_lost(const Terms& terms) const {
    double sum = 0;
    for (const Sample& element : samples_.elements) {
      sum += std::log2(1 + allowed(terms, element) / element.units[0]);
    }
    return sum / static_cast<double>(std::max<size_t>(samples_.elements.size(), 1));
  }

  // Whether a gross fault would still fail: most elements keep a narrow limit, or the one they had.
  bool stays_sharp(const Terms& terms) const {
    const auto is_narrow = [&](const Sample& element) {
      const double cap =
          is_low_precision(dtype_) ? 16 * element.units[0] : 0x1p-12 * element.result;
      return allowed(terms, element) <= std::max(cap, 2 * allowed(samples_.terms, element));
    };
    return 2 * std::ranges::count_if(samples_.elements, is_narrow) >= std::ssize(samples_.elements);
  }

 private:
  Samples samples_;
  DType dtype_;
};

struct Candidate {
  FittedLimit limit;
  double bits_lost = 0;
};

// `base` may have more ULP than the limit that stands. `term` is fitted on top of it.
std::optional<Candidate> fit(const Terms& base, Term term, const std::vector<Samples>& runs,
                             const Samples& plainest, const Everyday& everyday) {
  const auto with = [&](double value) {
    Terms terms = base;
    terms[static_cast<size_t>(term)] = value;
    return terms;
  };
  std::vector<double> needs;
  needs.reserve(runs.size());
  for (const Samples& run : runs) needs.push_back(needed(base, term, run.elements));
  // A kernel that is this loose on everyday data can't be held to less.
  const double least_cap =
      plainest.elements.empty() ? 0 : 2 * needed(base, term, plainest.elements);
  // bfloat16 has this many times the noise of float32. More would fit some other error by chance.
  constexpr double kMostNoiseFactor = 0x1p16;
  std::erase_if(needs, [&](double need) {
    if (term == Term::kNoise && need > kMostNoiseFactor) return true;
    return !std::isfinite(need) || (need > least_cap && !everyday.stays_sharp(with(need)));
  });
  if (needs.empty()) return std::nullopt;
  const double value = std::ranges::max(needs);
  const bool more_ulps = base[0] != runs.front().terms[0];
  if (value <= rounded_up(base[static_cast<size_t>(term)])) return std::nullopt;
  const std::string fields = fmt::format(
      "{}{}: {:.2g}", more_ulps ? fmt::format("ulps: {} ", base[0]) : "", kTermNames[term], value);
  // Of two limits that are about as tight, the simpler is more likely to hold on other data.
  const double complexity = (more_ulps ? 0.25 : 0) + (term == Term::kTimesInput ? 0.5 : 0);
  return Candidate{{fields, needs.size()}, everyday.bits_lost(with(value)) + complexity};
}

}  // namespace

std::vector<FittedLimit> fit_limits(const std::vector<const KeptRun*>& runs, size_t output,
                                    const KeptRun& plainest, const Contract& contract) {
  std::vector<Samples> misses;
  DType dtype = DType::kFloat32;
  for (const KeptRun* run : runs) {
    Samples samples = samples_of(*run, output, contract, false);
    if (samples.elements.empty()) continue;
    misses.push_back(std::move(samples));
    dtype = run->call().result(output).dtype();
  }
  if (misses.empty()) return {};
  const Everyday everyday(samples_of(plainest, output, contract, true), dtype);
  const Samples plain_misses = samples_of(plainest, output, contract, false);
  const Terms standing = misses.front().terms;
  std::vector<Candidate> candidates;
  const auto add = [&](const Terms& base, Term term) {
    if (auto found = fit(base, term, misses, plain_misses, everyday)) candidates.push_back(*found);
  };
  add(standing, Term::kUlps);
  for (const double ulps : {0, 1, 2, 4, 8, 16, 64, 256, 1024}) {
    Terms base = standing;
    base[0] = std::max(base[0], ulps);
    if (ulps > 0 && (base == standing || !everyday.stays_sharp(base))) continue;
    for (const Term term : {Term::kAbsolute, Term::kTimesInput, Term::kNoise}) add(base, term);
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
    return std::pair(-static_cast<int64_t>(candidate.limit.mended), candidate.bits_lost);
  });
  std::vector<FittedLimit> limits;
  limits.reserve(candidates.size());
  for (const Candidate& candidate : candidates) limits.push_back(candidate.limit);
  return limits;
}

}  // namespace optest
