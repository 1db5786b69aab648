#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "optest/diagnose/detectors.h"
#include "optest/diagnose/value_classes.h"
#include "optest/op/operator.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

// A value for each output.
struct Column {
  std::string name;
  DType dtype;
  std::vector<double> values;
};

std::vector<Column> operands_of(const Survey& survey) {
  std::vector<Column> operands;
  const Operator& op = *survey.call.signature.op;
  if (!op.traits.elementwise) return operands;
  for (size_t i = 0; i < survey.call.inputs.size(); ++i) {
    const Tensor& input = survey.call.inputs[i];
    if (!input.present() || input.dtype() == DType::kBool) continue;
    operands.push_back({op.input_name(i), input.dtype(), std::vector<double>(survey.size())});
    input.broadcast_to(survey.shape).read(survey.first, operands.back().values);
  }
  return operands;
}

// Whether it is unlikely that all wrong outputs fell among these `members` by chance.
bool is_telling(const Survey& survey, int64_t members) {
  const double share = static_cast<double>(members) / static_cast<double>(survey.size());
  return share < 0.9 && static_cast<double>(survey.wrong.size()) * std::log(share) < std::log(1e-3);
}

MaybeFinding by_class(const Survey& survey, const std::vector<Column>& operands) {
  for (const ValueClass& kind : value_classes()) {
    const auto member = [&](int64_t at) {
      return std::ranges::any_of(operands,
                                 [&](const Column& operand) {
                                   return kind.holds(operand.dtype, operand.values[at]);
                                 }) ||
             (kind.symptom == Symptom::kSubnormal && kind.holds(survey.dtype, survey.expected[at]));
    };
    if (!std::ranges::all_of(survey.wrong, member)) continue;
    int64_t members = 0;
    for (int64_t at = 0; at < survey.size(); ++at) members += member(at) ? 1 : 0;
    if (!is_telling(survey, members)) continue;
    return Finding{kind.symptom, fmt::format("only with {}", kind.name),
                   fmt::format("all {} wrong outputs are among the {} of {} that involve one",
                               survey.wrong.size(), members, survey.size())};
  }
  return {};
}

// Whether rounding the operands and the result to `narrow` can give the wrong integer at `at`.
bool fits_a_float(const Survey& survey, const std::vector<Column>& operands, DType narrow,
                  int64_t at) {
  if (survey.dtype == DType::kBool) {
    return operands.size() == 2 &&
           round_to(narrow, operands[0].values[at]) == round_to(narrow, operands[1].values[at]);
  }
  if (survey.got[at] == -survey.expected[at]) return false;  // Rounding flips no sign.
  double scale = std::abs(survey.expected[at]);
  for (const Column& operand : operands) scale = std::max(scale, std::abs(operand.values[at]));
  return std::abs(survey.got[at] - survey.expected[at]) <= 4 * ulp_at(scale, format_of(narrow));
}

// What the interval's edge that is nearer to zero may mean, if the wrong values bear it out.
std::string hint(const Survey& survey, const std::vector<Column>& operands, DType dtype,
                 double edge) {
  if (is_float(dtype)) {
    const auto is_ordinary = [&](int64_t at) { return std::isnormal(survey.got[at]); };
    if (std::ranges::all_of(survey.wrong, is_ordinary)) return "";
    // Where exp(2x) and exp(x) overflow in float16, and in float32.
    const bool overflow =
        std::ranges::any_of(std::array{5.545, 11.09, 44.36, 88.72},
                            [&](double x) { return edge > 0.98 * x && edge < 1.05 * x; });
    return overflow ? ", where an exponential overflows" : "";
  }
  for (const DType narrow : {DType::kFloat64, DType::kFloat32, DType::kFloat16}) {
    const double least_inexact = power_of_two(format_of(narrow).fraction_bits + 1);
    if (edge >= least_inexact && edge < 64 * least_inexact &&
        nearly_all(
            survey.some_wrong(512),
            [&](int64_t at) { return fits_a_float(survey, operands, narrow, at); })) {
      return fmt::format(", as if the integers passed through {}", name_of(narrow));
    }
  }
  return "";
}

// The narrowest interval of one quantity that holds every wrong output.
class IntervalSearch {
 public:
  IntervalSearch(const Survey& survey, const std::vector<Column>& operands)
      : survey_(survey), operands_(operands), fewest_(survey.size()) {}

  void consider(const std::string& name, DType dtype, const std::vector<double>& values,
                bool magnitudes) {
    const auto value_of = [&](double x) { return magnitudes ? std::abs(x) : x; };
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for (const int64_t at : survey_.wrong) {
      if (std::isnan(values[at])) return;
      low = std::min(low, value_of(values[at]));
      high = std::max(high, value_of(values[at]));
    }
    const int64_t members = std::ranges::count_if(
        values, [&](double x) { return value_of(x) >= low && value_of(x) <= high; });
    if (members >= fewest_ || 4 * members > 3 * survey_.size() || !is_telling(survey_, members)) {
      return;
    }
    fewest_ = members;
    const double edge = low * high < 0 ? 0 : std::min(std::abs(low), std::abs(high));
    best = {Symptom::kInterval,
            fmt::format("only for inputs with {} in [{:.8g}, {:.8g}]{}",
                        magnitudes ? "|" + name + "|" : name, low, high,
                        hint(survey_, operands_, dtype, edge)),
            fmt::format("{} of the {} outputs in that interval are wrong, and none of the other {}",
                        survey_.wrong.size(), members, survey_.size() - members)};
  }

  MaybeFinding best;

 private:
  const Survey& survey_;
  const std::vector<Column>& operands_;
  int64_t fewest_;
};

MaybeFinding by_interval(const Survey& survey, const std::vector<Column>& operands) {
  // The interval's ends are fitted to the errors, so a few errors always lie in a narrow one.
  if (survey.wrong.size() < 4) return {};
  IntervalSearch search(survey, operands);
  for (const bool magnitudes : {false, true}) {
    for (const auto& [name, dtype, values] : operands) {
      search.consider(name, dtype, values, magnitudes);
    }
  }
  if (operands.size() > 1) search.consider("result", survey.dtype, survey.expected, true);
  return search.best;
}

}  // namespace

MaybeFinding find_by_input(const Survey& survey) {
  const std::vector<Column> operands = operands_of(survey);
  if (operands.empty() || survey.wrong.empty()) return {};
  const MaybeFinding finding = by_class(survey, operands);
  return finding ? finding : by_interval(survey, operands);
}

}  // namespace optest
