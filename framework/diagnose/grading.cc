#include "optest/diagnose/grading.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "optest/base/parallel.h"
#include "optest/judge/element_rules.h"
#include "optest/judge/element_text.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

using State = Compared::State;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Contract with_every_convention(Contract contract) {
  contract.flush_subnormals = true;
  contract.flush_float16 = true;
  contract.max_ignores_nan = true;
  contract.ties = Ties::kAny;
  contract.sort_ties = Ties::kAny;
  return contract;
}

// Marks the elements that a contract with every convention admits.
void mark_admitted(const Call& call, const Tensor& output, const Contract& contract,
                   std::vector<Mark>& marks) {
  const Comparer lenient(call, output, with_every_convention(contract));
  parallel_for(lenient.parts(), [&](int64_t part) {
    lenient.compare(part, [&](std::span<const Compared> block) {
      for (const Compared& element : block) {
        if (element.state == State::kRight || element.state == State::kUnjudged) {
          marks[element.position] = Mark::kConvention;
        }
      }
      return true;
    });
  });
}

Call with_nan_replaced(Call call, double replacement) {
  for (Tensor& input : call.inputs) {
    if (!input.present() || !is_float(input.dtype())) continue;
    std::vector<double> values = input.to_doubles();
    std::ranges::replace_if(values, [](double x) { return std::isnan(x); }, replacement);
    input = Tensor::from(input.dtype(), input.shape(), values);
  }
  return call;
}

// An index or a code can't be NaN, so it does not show that it came from one. It did if it changes
// when the NaNs are replaced.
void mark_results_of_nan(const Comparer& comparer, const Call& call, const Tensor& output,
                         const Contract& contract, std::vector<Mark>& marks) {
  constexpr int64_t kMostCopied = int64_t{1} << 21;
  const auto too_large = [](const Tensor& one) {
    return one.present() && one.size() > kMostCopied;
  };
  if (too_large(output) || std::ranges::any_of(call.inputs, too_large)) return;
  const std::vector<double> expected = comparer.expected_values(0, output.size());
  for (const double replacement : {-kInfinity, kInfinity}) {
    const std::vector<double> others =
        Comparer(with_nan_replaced(call, replacement), output, contract)
            .expected_values(0, output.size());
    for (size_t i = 0; i < marks.size(); ++i) {
      if (others[i] != expected[i]) marks[i] = Mark::kConvention;
    }
  }
}

// The misses of the highest severity in one part of the reference, or in several.
struct Severest {
  Severity severity = Severity::kNone;
  int64_t count = 0;
  double share = 0;  // of its limit, that the worst one uses
  double error = 0;
  Compared worst;
  int64_t part = 0;

  static Severest of(const Compared& miss, Severity severity, const Limit& limit, int64_t part) {
    const double error = std::abs(miss.got - miss.expected);
    if (!std::isfinite(error)) return {severity, 1, kInfinity, kInfinity, miss, part};
    const double allowed = is_float(limit.dtype) ? allowance(limit, miss.expected, miss.slack) : 0;
    return {severity, 1, allowed > 0 ? error / allowed : kInfinity, error, miss, part};
  }

  void merge(const Severest& other) {
    const int64_t total = severity == other.severity ? count + other.count : 0;
    if (std::tie(other.severity, other.share, other.error) > std::tie(severity, share, error)) {
      *this = other;
    }
    count = std::max(count, total);
  }
};

Element element_of(const Compared& miss, const Limit& limit, const Dims& shape) {
  return {unravel(miss.position, shape),
          miss.got,
          miss.expected,
          is_float(limit.dtype) ? allowance(limit, miss.expected, miss.slack) : 0,
          element_text(limit.dtype, miss.got, miss.got_bits),
          element_text(limit.dtype, miss.expected, miss.expected_bits)};
}

}  // namespace

Grading grade(const Comparer& comparer, const Call& call, const Tensor& output,
              const Contract& contract) {
  Grading grading{.specials = SpecialInputs::of(call)};
  std::vector<Mark>& marks = grading.marks;
  if (output.size() <= kMostMarks) marks.assign(output.size(), Mark::kUnjudged);

  // Until an element is compared below, kConvention means that a miss there would be one.
  const Traits& traits = call.signature.op->traits;
  if (!marks.empty() && !traits.costly_reference && !traits.moves_data) {
    const bool from_floats = !is_float(output.dtype()) && is_float(call.signature.data_type());
    if (grading.specials.nan || grading.specials.subnormal || from_floats) {
      mark_admitted(call, output, contract, marks);
    }
    if (grading.specials.nan && from_floats && !traits.elementwise) {
      mark_results_of_nan(comparer, call, output, contract, marks);
    }
  }

  const MissGrader grader(call, output, comparer.limit(), grading.specials);
  std::vector<Severest> parts(comparer.parts());
  std::vector<int64_t> unsure(comparer.parts());
  parallel_for(comparer.parts(), [&](int64_t part) {
    comparer.compare(part, [&](std::span<const Compared> block) {
      for (const Compared& element : block) {
        Mark mark = element.state == State::kRight ? Mark::kRight : Mark::kUnjudged;
        if (element.state == State::kUnsure) ++unsure[part];
        if (element.state == State::kMiss) {
          const bool admitted = !marks.empty() && marks[element.position] == Mark::kConvention;
          const Severity severity = admitted ? Severity::kConvention : grader.severity_of(element);
          parts[part].merge(Severest::of(element, severity, comparer.limit(), part));
          mark = mark_of(severity);
        }
        if (!marks.empty()) marks[element.position] = mark;
      }
      return true;
    });
  });

  grading.unsure = std::reduce(unsure.begin(), unsure.end());
  Severest all;
  for (const Severest& part : parts) all.merge(part);
  if (all.count == 0) return grading;
  grading.severity = all.severity;
  grading.count = all.count;
  grading.worst = element_of(all.worst, comparer.limit(), output.shape());
  grading.worst->operands = grader.operands_text(all.worst.position);
  grading.worst_position = all.worst.position;
  grading.worst_part = all.part;
  return grading;
}

}  // namespace optest
