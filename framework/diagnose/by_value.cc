#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <set>

#include "optest/diagnose/detectors.h"
#include "optest/op/operator.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

using MaybeFinding = std::optional<Finding>;
constexpr size_t kSample = 512;

// The wrong outputs that are finite on both sides, if those are nearly all, and if they expect
// enough different values for a rule that fits them to mean something.
std::vector<int64_t> varied_sample(const Survey& survey) {
  std::vector<int64_t> sample = survey.some_wrong(kSample);
  const size_t all = sample.size();
  std::erase_if(sample,
                [&](int64_t at) { return !std::isfinite(survey.got[at] - survey.expected[at]); });
  std::set<double> distinct;
  for (const int64_t at : sample) distinct.insert(survey.expected[at]);
  if (distinct.size() < 5 || 10 * sample.size() < 9 * all) sample.clear();
  return sample;
}

bool nearly_all(const std::vector<int64_t>& sample, const std::function<bool(int64_t)>& holds) {
  return !sample.empty() && 10 * std::ranges::count_if(sample, holds) >= 9 * std::ssize(sample);
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

MaybeFinding zero_sign(const Survey& survey) {
  const auto both_zero = [&](int64_t at) {
    return survey.got[at] == 0 && survey.expected[at] == 0;
  };
  if (survey.wrong.empty() || !std::ranges::all_of(survey.wrong, both_zero)) return {};
  return Finding{
      Symptom::kZero, "the sign of zero is lost",
      fmt::format("all {} wrong outputs are zeros, with -0 and +0 confused", survey.wrong.size())};
}

MaybeFinding float_rounding(const Survey& survey) {
  if (!is_float(survey.dtype)) return {};
  for (const auto& [mode, words] :
       {std::pair(Rounding::kNearestAway, "ties are rounded away from zero, not to even"),
        {Rounding::kTruncate, "rounded toward zero (truncated), not to nearest"},
        {Rounding::kFloor, "rounded down, not to nearest"},
        {Rounding::kCeil, "rounded up, not to nearest"}}) {
    int64_t telling = 0;
    int64_t agree = 0;
    int64_t others_off = 0;
    const int64_t step = survey.size() / 100'000 + 1;
    for (int64_t at = 0; at < survey.size(); at += step) {
      if (survey.marks[at] == Survey::Mark::kUnjudged || !std::isfinite(survey.expected[at])) {
        continue;
      }
      const double rounded = round_to(survey.dtype, survey.expected[at], mode);
      const bool tells = rounded != round_to(survey.dtype, survey.expected[at]);
      telling += tells ? 1 : 0;
      if (survey.got[at] == rounded) {
        agree += tells ? 1 : 0;
      } else {
        others_off += tells ? 0 : 1;
      }
    }
    if (agree >= 12 && 10 * agree >= 9 * telling && 10 * others_off <= telling) {
      return Finding{Symptom::kRounding, words,
                     fmt::format("so are {} of the {} outputs for which it makes a difference",
                                 agree, telling)};
    }
  }
  return {};
}

// Of a quotient, a cast or round, whose results are whole numbers.
MaybeFinding whole_rounding(const Survey& survey) {
  if (survey.wrong.size() < 4 || !survey.call.signature.op->traits.elementwise ||
      survey.dtype == DType::kBool || survey.wrong_share() > 0.9) {
    return {};
  }
  const auto all = [&](const std::function<bool(double, double)>& holds) {
    return std::ranges::all_of(survey.wrong, [&](int64_t at) {
      const double y = survey.got[at];
      const double r = survey.expected[at];
      return r == std::floor(r) && std::abs(y - r) == 1 && holds(y, r);
    });
  };
  // A 0 in place of every 1 has many other causes.
  if (is_float(survey.dtype) && all([](double y, double) { return y == 0; })) return {};
  const char* direction = nullptr;
  if (all([](double y, double r) { return y < r; })) direction = "down";
  if (all([](double y, double r) { return y > r; })) direction = "up";
  if (all([](double y, double r) { return std::abs(y) > std::abs(r); })) {
    direction = "away from zero";
  }
  if (all([](double y, double r) { return std::abs(y) < std::abs(r); })) direction = "toward zero";
  if (direction == nullptr) return {};
  return Finding{Symptom::kRounding, fmt::format("rounded {} where it should not be", direction),
                 fmt::format("all {} wrong outputs are off by 1 that way", survey.wrong.size())};
}

MaybeFinding displaced(const Survey& survey) {
  const std::vector<int64_t> sample = varied_sample(survey);
  if (sample.empty()) return {};
  const auto comes_from = [&](const std::function<int64_t(int64_t)>& source) {
    return nearly_all(sample, [&](int64_t at) {
      const int64_t from = source(at);
      return from >= 0 && from < survey.size() &&
             survey.resembles(survey.got[at], survey.expected[from]) &&
             !survey.resembles(survey.got[at], survey.expected[at]);
    });
  };
  if (const size_t rank = survey.shape.size(); rank >= 2) {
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

// Where an operator only moves data, wrong values that are all there show a wrong index.
MaybeFinding misplaced(const Survey& survey) {
  const std::vector<int64_t> sample = varied_sample(survey);
  if (sample.empty() || !survey.call.signature.op->traits.moves_data) return {};
  std::vector<double> present;
  for (size_t i = 0; i < survey.call.inputs.size(); ++i) {
    if (!survey.call.signature.op->parameter(i).dtypes.empty()) continue;
    for (const double x : survey.call.inputs[i].to_doubles()) {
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

MaybeFinding scaled_or_shifted(const Survey& survey) {
  const std::vector<int64_t> sample = varied_sample(survey);
  // Errors of a few ULP would fit any factor that is near 1.
  const auto is_slight = [&](int64_t at) {
    return is_float(survey.dtype) && std::abs(survey.got[at] - survey.expected[at]) <
                                         (size_of(survey.dtype) == 2 ? 2 : 16) *
                                             ulp_at(survey.got[at], format_of(survey.dtype));
  };
  if (sample.empty() || (nearly_all(sample, is_slight) && survey.wrong_share() < 0.5)) return {};
  std::vector<double> ratios;
  std::vector<double> differences;
  for (const int64_t at : sample) {
    if (survey.expected[at] != 0) ratios.push_back(survey.got[at] / survey.expected[at]);
    differences.push_back(survey.got[at] - survey.expected[at]);
  }
  const double factor = median(ratios);
  const double offset = median(differences);
  // The rule must explain most of each error, which noise of the same size would not allow.
  const auto explains = [&](double scale, double shift) {
    return nearly_all(sample, [&](int64_t at) {
      const double rounding =
          is_float(survey.dtype) ? ulp_at(survey.got[at], format_of(survey.dtype)) / 2 : 0;
      return std::abs(survey.got[at] - (scale * survey.expected[at] + shift)) <=
             std::abs(survey.got[at] - survey.expected[at]) / 500 + rounding;
    });
  };
  const std::string evidence = fmt::format("it explains the {} wrong outputs", survey.wrong.size());
  if (factor != 0 && std::abs(factor - 1) > 1e-7 && explains(factor, 0)) {
    return Finding{Symptom::kFactor, fmt::format("off by a constant factor of {:.7g}", factor),
                   evidence};
  }
  if (explains(1, offset)) {
    return Finding{Symptom::kOffset, fmt::format("off by a constant {:+.6g}", offset), evidence};
  }
  return {};
}

MaybeFinding constant(const Survey& survey) {
  if (varied_sample(survey).empty()) return {};
  const double value = survey.got[survey.wrong.front()];
  if (!std::ranges::all_of(survey.wrong, [&](int64_t at) { return survey.got[at] == value; })) {
    return {};
  }
  return Finding{Symptom::kConstant,
                 fmt::format("every wrong output is {:.7g}{}", value,
                             value == 0 ? ", as if never written" : ""),
                 fmt::format("all {} of them, though they should differ", survey.wrong.size())};
}

MaybeFinding precision(const Survey& survey) {
  if (varied_sample(survey).empty() || survey.wrong_share() < 0.002) return {};
  // A sum that cancels keeps the error of its terms, so it is measured against the typical result.
  double typical = 0;
  if (!survey.call.signature.op->traits.elementwise) {
    std::vector<double> magnitudes;
    for (const double r : survey.expected) {
      if (std::isfinite(r)) magnitudes.push_back(std::abs(r));
    }
    typical = median(magnitudes);
  }
  std::vector<double> errors;
  for (const int64_t at : varied_sample(survey)) {
    errors.push_back(std::abs(survey.got[at] - survey.expected[at]) /
                     std::max({std::abs(survey.expected[at]), typical, 1e-300}));
  }
  std::ranges::sort(errors);
  const double large = errors[errors.size() * 9 / 10];
  const auto bits = static_cast<int>(std::lround(-std::log2(std::max(large, 0x1p-60))));
  const int full = format_of(survey.dtype).fraction_bits + 1;
  const int least = is_float(survey.dtype) ? std::min(7, full - 3) : 10;
  if (bits < least || large > 64 * errors[errors.size() / 2]) return {};
  std::string summary = fmt::format("about {} bits of precision", bits);
  if (!is_float(survey.dtype)) {
    summary += ", as if the integers passed through a float";
  } else if (full <= 16) {
    summary += typical > 0 ? ", as if sums or intermediates were kept in 16 bits" : "";
  } else if (bits <= 12) {
    summary += bits >= 10 ? ", as float16 or TF32 would give"
                          : ", as bfloat16 or a float16 accumulator would give";
  }
  return Finding{
      Symptom::kPrecision, summary,
      fmt::format("{} of {} outputs are wrong, nine in ten of those by under {:.2g} of {}",
                  survey.wrong.size(), survey.judged, large,
                  typical > 0 ? "the typical result" : "their size")};
}

}  // namespace

Findings find_by_value(const Survey& survey) {
  for (const auto detect : {zero_sign, float_rounding, whole_rounding, displaced, misplaced,
                            constant, scaled_or_shifted, precision}) {
    if (const MaybeFinding finding = detect(survey)) return {*finding};
  }
  return {};
}

}  // namespace optest
