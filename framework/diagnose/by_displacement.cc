#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "optest/diagnose/detectors.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

MaybeFinding displaced(const Survey& survey) {
  const std::vector<int64_t> sample = survey.varied_sample();
  if (sample.empty()) return {};
  const auto comes_from = [&](const std::function<int64_t(int64_t)>& source) {
    return nearly_all(sample, [&](int64_t at) {
      const int64_t from = source(at);
      return from >= 0 && from < survey.size() &&
             survey.resembles(survey.got[at], survey.expected[from]) &&
             !survey.resembles(survey.got[at], survey.expected[at]);
    });
  };
  if (const size_t rank = survey.shape.size(); rank >= 2 && survey.is_whole()) {
    const int64_t columns = survey.shape[rank - 1];
    const int64_t rows = survey.shape[rank - 2];
    for (const auto& sizes : {std::pair(rows, columns), {columns, rows}}) {
      const auto [m, n] = sizes;
      if (comes_from(
              [m, n](int64_t at) { return at - at % (m * n) + at % m * n + at % (m * n) / m; })) {
        return Finding{Symptom::kTransposed, "the data is transposed",
                       "the wrong outputs hold the right values with the last two axes exchanged"};
      }
    }
  }
  Dims shifts = dense_strides(survey.shape);
  for (int64_t shift = 1; shift < survey.size(); shift += shift < 64 ? 1 : shift) {
    shifts.push_back(shift);
  }
  for (const int64_t distance : shifts) {
    for (const int64_t shift : {distance, -distance}) {
      if (!comes_from([&](int64_t at) { return (at + shift + survey.size()) % survey.size(); })) {
        continue;
      }
      return Finding{
          Symptom::kDisplaced, fmt::format("the data is displaced by {} elements", distance),
          fmt::format("each wrong output holds what belongs {} {} it, in row-major order", distance,
                      shift > 0 ? "after" : "before")};
    }
  }
  return {};
}

// If an operator only moves data, and its wrong outputs all occur in the input, an index is wrong.
MaybeFinding misplaced(const Survey& survey) {
  const std::vector<int64_t> sample = survey.varied_sample();
  if (sample.empty() || !survey.call.signature.op->traits.moves_data) return {};
  std::vector<double> present;
  for (size_t i = 0; i < survey.call.inputs.size(); ++i) {
    const Tensor& input = survey.call.inputs[i];
    if (!input.present() || !survey.call.signature.op->parameter(i).dtypes.empty()) continue;
    if (std::ssize(present) + input.size() > 2 * kMostSurveyed) return {};
    for (const double x : input.to_doubles()) {
      if (!std::isnan(x)) present.push_back(x);
    }
  }
  std::ranges::sort(present);
  std::set<double> distinct;
  for (const int64_t at : sample) distinct.insert(survey.got[at]);
  const auto elsewhere = [&](int64_t at) {
    return std::ranges::binary_search(present, survey.got[at]) &&
           std::abs(survey.got[at] - survey.expected[at]) > std::abs(survey.expected[at]) / 64;
  };
  if (distinct.size() < 5 || !nearly_all(sample, elsewhere)) return {};
  return Finding{Symptom::kDisplaced, "the data is displaced: an index is wrong",
                 "the wrong outputs are other elements of the input"};
}

}  // namespace

MaybeFinding find_displacement(const Survey& survey) {
  for (const auto detect : {displaced, misplaced}) {
    if (MaybeFinding finding = detect(survey)) return finding;
  }
  return {};
}

}  // namespace optest
