#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "optest/diagnose/detectors.h"
#include "optest/op/operator.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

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
    int64_t telling = 0;     // outputs on which this mode differs from rounding to nearest
    int64_t agree = 0;       // of those, the ones that the kernel rounds by this mode
    int64_t others_off = 0;  // outputs that both modes round alike, and the kernel does not
    const int64_t step = survey.size() / 100'000 + 1;
    for (int64_t at = 0; at < survey.size(); at += step) {
      if (!survey.is_judged(at) || !std::isfinite(survey.expected[at])) {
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

// For operators whose results are whole numbers: an integer quotient, a cast, round.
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

}  // namespace

MaybeFinding find_rounding(const Survey& survey) {
  for (const auto detect : {zero_sign, float_rounding, whole_rounding}) {
    if (MaybeFinding finding = detect(survey)) return finding;
  }
  return {};
}

}  // namespace optest
