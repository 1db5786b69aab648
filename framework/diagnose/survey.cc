#include "optest/diagnose/survey.h"

#include <algorithm>
#include <cmath>

#include "optest/base/parallel.h"
#include "optest/judge/element_rules.h"
#include "optest/op/operator.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/number.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

using Mark = Survey::Mark;

class Marker : public ReferenceSink {
 public:
  Marker(Survey& survey, const Tensor& output, const Limit& limit, bool costly)
      : survey_(survey), output_(output), limit_(limit), looks_left_(costly ? 64 : INT64_MAX) {}

  void enter(const Region& region) override {
    view_ = region.view(output_);
    positions_ = Layout::dense(survey_.shape).window(region.box).permute(region.order);
  }

  void expect(const Expected& block) override {
    for_each_position(block.first, std::ssize(block.values), [&](int64_t i, int64_t at) {
      const double value = block.values[i];
      survey_.expected[at] =
          is_float(limit_.dtype) ? value : real_of(saturate_to(limit_.dtype, value));
      const Alternative own{.value = survey_.expected[at],
                            .slack = block.slack.empty() ? 0 : block.slack[i]};
      survey_.marks[at] = mark(survey_.got[at], own, block.second_look, i);
    });
  }

  void expect_integers(int64_t first, std::span<const int64_t> values) override {
    std::vector<int64_t> got(values.size());
    view_.read(first, got);
    for_each_position(first, std::ssize(values), [&](int64_t i, int64_t at) {
      survey_.expected[at] = real_of(values[i]);
      survey_.marks[at] = got[i] == values[i] ? Mark::kRight : Mark::kWrong;
    });
  }

 private:
  template <class Visitor>
  void for_each_position(int64_t first, int64_t count, Visitor visit) const {
    RunCursor cursor(positions_, first);
    int64_t i = 0;
    cursor.advance(count, [&](int64_t start, int64_t length) {
      for (int64_t step = 0; step < length; ++step) visit(i++, start + step * cursor.stride());
    });
  }

  double real_of(int64_t bits) const { return Number::of_integer(limit_.dtype, bits).real(); }

  bool fits(double got, const Alternative& candidate) const {
    if (is_float(limit_.dtype)) return fit_of(limit_, got, candidate) != Fit::kWrong;
    return candidate.kind == Alternative::Kind::kUnjudged || got == candidate.value;
  }

  Mark mark(double got, const Alternative& own, const SecondLook& look, int64_t index) {
    if (fits(got, own)) return Mark::kRight;
    if (!look) return Mark::kWrong;
    if (looks_left_-- <= 0) {
      // Without a second look, only what is far off is known to be wrong.
      const bool near = is_float(limit_.dtype) &&
                        std::abs(got - own.value) <= 2 * allowance(limit_, own.value, own.slack);
      return near ? Mark::kUnjudged : Mark::kWrong;
    }
    for (const Alternative& other : look(index, got)) {
      if (fits(got, other)) {
        return other.kind == Alternative::Kind::kUnjudged ? Mark::kUnjudged : Mark::kRight;
      }
    }
    return Mark::kWrong;
  }

  Survey& survey_;
  const Tensor& output_;
  const Limit& limit_;
  int64_t looks_left_;
  Tensor view_;
  Layout positions_;
};

}  // namespace

Survey::Survey(const Call& surveyed, const Tensor& output, const Contract& contract)
    : call(surveyed),
      shape(surveyed.output().shape),
      dtype(output.dtype()),
      got(output.to_doubles()),
      expected(got.size()),
      marks(got.size(), Mark::kUnjudged) {
  const Reference reference = reference_of(call, contract);
  const Limit limit = limit_of(call.signature, contract);
  parallel_for(reference.parts, [&](int64_t part) {
    Marker marker(*this, output, limit, reference.costly_second_look);
    reference.evaluate(part, marker);
  });
  for (int64_t i = 0; i < size(); ++i) {
    if (marks[i] == Mark::kWrong) wrong.push_back(i);
    if (marks[i] != Mark::kUnjudged) ++judged;
  }
}

std::vector<int64_t> Survey::some_wrong(size_t count) const {
  if (wrong.size() <= count) return wrong;
  std::vector<int64_t> some(count);
  for (size_t i = 0; i < count; ++i) some[i] = wrong[i * wrong.size() / count];
  return some;
}

bool Survey::resembles(double result, double reference) const {
  if (!is_float(dtype) || !std::isfinite(reference)) return result == reference;
  return std::abs(result - reference) <=
         (size_of(dtype) == 2 ? 1 : 64) * ulp_at(reference, format_of(dtype));
}

}  // namespace optest
