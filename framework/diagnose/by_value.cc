#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "optest/diagnose/detectors.h"
#include "optest/op/operator.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// The greatest number of a type, or the sum at which a 16-bit accumulator stops counting ones.
bool is_known_ceiling(double magnitude) {
  return magnitude == 256 || magnitude == 2048 ||
         std::ranges::any_of(known_types(), [&](DType dtype) {
           const double greatest = greatest_of(dtype);
           return greatest > 16 &&
                  (magnitude == greatest || (is_signed(dtype) && magnitude == greatest + 1));
         });
}

MaybeFinding saturation(const Survey& survey) {
  if (survey.wrong.empty() || survey.dtype == DType::kBool) return {};
  const Traits& traits = survey.call.signature.op->traits;
  const bool floats = is_float(survey.dtype);
  double ceiling = 0;
  for (int64_t at = 0; at < survey.size(); ++at) {
    if (survey.is_judged(at) && std::isfinite(survey.got[at])) {
      ceiling = std::max(ceiling, std::abs(survey.got[at]));
    }
  }
  // An integer result should wrap, so there the right one may have any size and sign.
  const bool should_wrap = !floats && ceiling >= greatest_of(survey.dtype);
  std::set<double> distinct;
  for (const int64_t at : survey.wrong) {
    const double got = survey.got[at];
    const double expected = survey.expected[at];
    // A signed integer's least value is one further from zero than its greatest.
    const bool at_ceiling =
        std::abs(got) == ceiling || (!floats && got == ceiling - 1 && is_known_ceiling(got));
    const bool beyond = std::abs(expected) > std::abs(got) && (got < 0) == (expected < 0);
    if (!at_ceiling || !(beyond || should_wrap)) return {};
    if (std::isfinite(expected) && distinct.size() < 5) distinct.insert(expected);
  }
  const bool telling = distinct.size() == 5 || (!distinct.empty() && is_known_ceiling(ceiling));
  if (ceiling == 0 || !telling || traits.moves_data) return {};
  return Finding{Symptom::kSaturation,
                 fmt::format("the results saturate at {:.7g}", survey.got[survey.wrong.front()]),
                 fmt::format("all {} wrong outputs have that magnitude, and none has a greater one",
                             survey.wrong.size())};
}

// The error stays as large as for a result near 1 while the result shrinks toward zero.
MaybeFinding absolute_error(const Survey& survey) {
  std::vector<int64_t> sample = survey.varied_sample();
  if (survey.grading.severity != Severity::kImprecise || sample.size() < 8 ||
      !survey.call.signature.op->traits.elementwise) {
    return {};
  }
  const auto size_at = [&](int64_t at) { return std::abs(survey.expected[at]); };
  const auto error_at = [&](int64_t at) { return std::abs(survey.got[at] - survey.expected[at]); };
  const double greatest = error_at(std::ranges::max(survey.wrong, {}, error_at));
  const double ulp_of_one = ulp_at(1, format_of(coarser_type(survey.call.signature)));
  if (greatest > 8 * ulp_of_one || size_at(std::ranges::max(survey.wrong, {}, size_at)) > 0.5) {
    return {};
  }
  std::ranges::sort(sample, {}, size_at);
  const auto relative_error = [&](size_t first, size_t count) {
    std::vector<double> errors;
    for (const int64_t at : std::span(sample).subspan(first, count)) {
      errors.push_back(error_at(at) / std::max(size_at(at), 1e-300));
    }
    return median(errors);
  };
  const size_t quarter = sample.size() / 4;
  const double of_smallest = relative_error(0, quarter);
  const double of_largest = relative_error(sample.size() - quarter, quarter);
  if (of_smallest < 8 * of_largest && of_smallest < 0.5) return {};
  return Finding{
      Symptom::kAbsoluteError,
      "only the absolute error is small, as when 1 + f(x) or log(1 + x) cancels",
      fmt::format(
          "no error exceeds {:.2g}, but the smallest results are off by {:.2g} of their size",
          greatest, of_smallest)};
}

MaybeFinding scaled_or_shifted(const Survey& survey) {
  const std::vector<int64_t> sample = survey.varied_sample();
  // Errors of a few ULP would fit any factor that is near 1.
  const auto is_slight = [&](int64_t at) {
    return is_float(survey.dtype) && std::abs(survey.got[at] - survey.expected[at]) <
                                         (is_low_precision(survey.dtype) ? 2 : 16) *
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
             std::abs(survey.got[at] - survey.expected[at]) / 50 + rounding;
    });
  };
  const std::string evidence = fmt::format("it explains the {} wrong outputs", survey.wrong.size());
  if (factor != 0 && std::abs(factor - 1) > 1e-7 && explains(factor, 0)) {
    // A constant that was rounded to 16 bits, such as 1 / K, gives a factor this near to 1.
    const double of_rounding = std::max(
        0x1p-11, power_of_two(-format_of(coarser_type(survey.call.signature)).fraction_bits));
    return Finding{.symptom = Symptom::kFactor,
                   .summary = fmt::format("off by a constant factor of {:.7g}", factor),
                   .evidence = evidence,
                   .proves_wrong = std::abs(factor - 1) > of_rounding &&
                                   !survey.may_share_an_intermediate() &&
                                   (factor > 1 || !may_be_cut_to_tf32(survey))};
  }
  if (explains(1, offset)) {
    return Finding{Symptom::kOffset, fmt::format("off by a constant {:+.6g}", offset), evidence};
  }
  return {};
}

MaybeFinding constant(const Survey& survey) {
  if (survey.varied_sample().empty()) return {};
  const double value = survey.got[survey.wrong.front()];
  if (!std::ranges::all_of(survey.wrong, [&](int64_t at) { return survey.got[at] == value; })) {
    return {};
  }
  return Finding{Symptom::kConstant, fmt::format("every wrong output is {:.7g}", value),
                 fmt::format("all {} of them, though they should differ", survey.wrong.size())};
}

MaybeFinding precision(const Survey& survey) {
  if (survey.varied_sample().empty() || survey.wrong_share() < 0.002) return {};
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
  for (const int64_t at : survey.varied_sample()) {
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
  if (full > 16 && bits <= 12) {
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

MaybeFinding find_by_value(const Survey& survey) {
  for (const auto detect : {saturation, constant, scaled_or_shifted, absolute_error, precision}) {
    if (MaybeFinding finding = detect(survey)) return finding;
  }
  return {};
}

}  // namespace optest
