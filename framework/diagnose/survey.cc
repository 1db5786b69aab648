#include "optest/diagnose/survey.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "optest/op/operator.h"
#include "optest/tensor/rounding.h"

namespace optest {

Survey::Survey(const Comparer& comparer, const Call& surveyed, const Tensor& result,
               const Contract& rules, const Grading& graded)
    : call(surveyed),
      output(result),
      contract(rules),
      grading(graded),
      shape(result.shape()),
      dtype(result.dtype()),
      got(std::min(result.size(), kMostSurveyed)) {
  first = std::clamp<int64_t>(grading.worst_position - size() / 2, 0, output.size() - size());
  output.read(first, got);
  expected = comparer.expected_values(first, size());
  for (int64_t at = 0; at < size(); ++at) {
    if (!is_judged(at)) continue;
    ++judged;
    if (grading.marks[first + at] != Mark::kRight) wrong.push_back(at);
  }
}

bool Survey::is_judged(int64_t at) const {
  const Mark mark = grading.marks[first + at];
  return mark == Mark::kRight || mark == mark_of(grading.severity);
}

std::vector<int64_t> Survey::some_wrong(size_t count) const {
  if (wrong.size() <= count) return wrong;
  std::vector<int64_t> some(count);
  for (size_t i = 0; i < count; ++i) some[i] = wrong[i * wrong.size() / count];
  return some;
}

std::vector<int64_t> Survey::varied_sample() const {
  std::vector<int64_t> sample = some_wrong(512);
  const size_t all = sample.size();
  std::erase_if(sample, [&](int64_t at) { return !std::isfinite(got[at] - expected[at]); });
  std::set<double> distinct;
  for (const int64_t at : sample) distinct.insert(expected[at]);
  if (distinct.size() < 5 || 10 * sample.size() < 9 * all) sample.clear();
  return sample;
}

bool Survey::resembles(double result, double reference) const {
  if (!is_float(dtype) || !std::isfinite(reference)) return result == reference;
  return std::abs(result - reference) <=
         (is_low_precision(dtype) ? 1 : 64) * ulp_at(reference, format_of(dtype));
}

bool Survey::may_share_an_intermediate() const {
  if (call.signature.op->traits.elementwise || call.inputs.empty()) return false;
  const bool reduced = call.inputs[0].present() && output.size() < call.inputs[0].size();
  return !reduced && std::ranges::count_if(shape, [](int64_t n) { return n > 1; }) < 2;
}

std::optional<double> Survey::expected_if_right_for(const Call& other,
                                                    const Contract& rules) const {
  const Comparer comparer(other, output, rules);
  const Mark severest = mark_of(grading.severity);
  double at_worst = 0;
  int64_t mended = 0;
  const Comparer::Visitor visit = [&](std::span<const Compared> block) {
    return std::ranges::all_of(block, [&](const Compared& element) {
      const Mark before = grading.marks[element.position];
      if (element.position == grading.worst_position) at_worst = element.expected;
      if (element.state == Compared::State::kRight && before == severest) ++mended;
      return element.state == Compared::State::kRight ||
             element.state == Compared::State::kUnjudged ||
             (before == Mark::kConvention && before != severest);
    });
  };
  // Most tries fail, and the worst element's part shows that soonest.
  for (int64_t i = 0; i < comparer.parts(); ++i) {
    if (!comparer.compare((grading.worst_part + i) % comparer.parts(), visit)) return {};
  }
  return 2 * mended >= grading.count ? std::optional(at_worst) : std::nullopt;
}

bool nearly_all(const std::vector<int64_t>& sample, const std::function<bool(int64_t)>& holds) {
  return !sample.empty() && 10 * std::ranges::count_if(sample, holds) >= 9 * std::ssize(sample);
}

}  // namespace optest
