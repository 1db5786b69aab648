#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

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
    operands.push_back(
        {op.input_name(i), input.dtype(), input.broadcast_to(survey.shape).to_doubles()});
  }
  return operands;
}

// Whether chance would hardly put every wrong output among so few.
bool is_telling(const Survey& survey, int64_t members) {
  const double share = static_cast<double>(members) / static_cast<double>(survey.size());
  return share < 0.9 && static_cast<double>(survey.wrong.size()) * std::log(share) < std::log(1e-3);
}

std::optional<Finding> by_class(const Survey& survey, const std::vector<Column>& operands) {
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

// What an edge of the interval may mean.
std::string hint(const Survey& survey, DType dtype, double least_magnitude) {
  if (is_float(dtype)) {
    const auto is_ordinary = [&](int64_t at) { return std::isnormal(survey.got[at]); };
    if (std::ranges::all_of(survey.wrong, is_ordinary)) return "";
    const bool overflow =
        std::ranges::any_of(std::array{5.545, 11.09, 44.36, 88.72}, [&](double edge) {
          return least_magnitude > 0.98 * edge && least_magnitude < 1.05 * edge;
        });
    return overflow ? ", where an exponential overflows" : "";
  }
  for (const DType narrow : {DType::kFloat64, DType::kFloat32, DType::kFloat16}) {
    const double edge = power_of_two(format_of(narrow).fraction_bits + 1);
    if (least_magnitude >= edge && least_magnitude < 64 * edge) {
      return fmt::format(", as if the integers passed through {}", name_of(narrow));
    }
  }
  return "";
}

std::optional<Finding> by_interval(const Survey& survey, std::vector<Column> columns) {
  const bool several = columns.size() > 1;
  for (size_t i = 0, count = columns.size(); i < count; ++i) {
    Column magnitudes{"|" + columns[i].name + "|", columns[i].dtype, columns[i].values};
    for (double& value : magnitudes.values) value = std::abs(value);
    columns.push_back(std::move(magnitudes));
  }
  if (several) {
    Column results{"|result|", survey.dtype, survey.expected};
    for (double& value : results.values) value = std::abs(value);
    columns.push_back(std::move(results));
  }
  std::optional<Finding> best;
  int64_t fewest = survey.size();
  for (const auto& [name, dtype, values] : columns) {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for (const int64_t at : survey.wrong) {
      low = std::fmin(low, values[at]);
      high = std::fmax(high, values[at]);
    }
    const int64_t members =
        std::ranges::count_if(values, [&](double x) { return x >= low && x <= high; });
    // The ends were fitted to the errors, so two of them are no evidence.
    if (members == 0 || members >= fewest || 4 * members > 3 * survey.size() ||
        survey.wrong.size() < 4 || !is_telling(survey, members)) {
      continue;
    }
    fewest = members;
    best = {Symptom::kInterval,
            fmt::format(
                "only for inputs with {} in [{:.8g}, {:.8g}]{}", name, low, high,
                hint(survey, dtype, low * high < 0 ? 0 : std::min(std::abs(low), std::abs(high)))),
            fmt::format("{} of the {} outputs in that interval are wrong, and none of the other {}",
                        survey.wrong.size(), members, survey.size() - members)};
  }
  return best;
}

}  // namespace

Findings find_by_input(const Survey& survey) {
  const std::vector<Column> operands = operands_of(survey);
  if (operands.empty() || survey.wrong.empty()) return {};
  std::optional<Finding> finding = by_class(survey, operands);
  if (!finding) finding = by_interval(survey, operands);
  return finding ? Findings{*finding} : Findings{};
}

}  // namespace optest
