#include "optest/judge/element_rules.h"

#include <cmath>

#include "optest/base/error.h"
#include "optest/judge/minifloat_rules.h"
#include "optest/judge/scan.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

bool may_be_infinite(const Limit& limit, double got, double expected, double allowed) {
  if (std::signbit(got) != std::signbit(expected)) return false;
  const double overflow = overflow_threshold(format_of(limit.dtype));
  const double reach = std::abs(expected) + (limit.correctly_rounded ? 0 : allowed);
  return reach >= (limit.may_overflow_early ? overflow / 2 : overflow);
}

bool within_limit(const Limit& limit, double got, double expected, double allowed, bool any_sign) {
  if (std::isnan(got) || std::isnan(expected)) return std::isnan(got) && std::isnan(expected);
  if (std::isinf(expected)) return got == expected;
  if (std::isinf(got)) return may_be_infinite(limit, got, expected, allowed);
  const double target = limit.correctly_rounded ? round_to(limit.dtype, expected) : expected;
  if (got == 0 && target == 0) return any_sign || std::signbit(got) == std::signbit(target);
  return limit.correctly_rounded ? got == target : std::abs(got - expected) <= allowed;
}

}  // namespace

double allowance(const Limit& limit, double expected, double slack) {
  return limit.ulps * ulp_at(expected, format_of(limit.dtype)) + limit.absolute +
         (slack < kUnusableSlack ? limit.slack_factor * slack : 0);
}

Fit fit_of(const Limit& limit, double got, const Alternative& candidate) {
  if (candidate.kind == Alternative::Kind::kUnjudged) return Fit::kUnjudged;
  const bool from_flushed_inputs = candidate.kind == Alternative::Kind::kFlushed;
  const double expected = candidate.value;
  const double allowed = allowance(limit, expected, candidate.slack);
  const bool any_sign = from_flushed_inputs || !limit.signed_zero;
  if (is_minifloat(limit.dtype)) {
    const Fit fit = minifloat_fit(limit, got, expected, allowed, any_sign);
    return fit == Fit::kWithinLimit && from_flushed_inputs ? Fit::kFlushed : fit;
  }
  if (limit.may_flush && got == 0 && is_subnormal(limit.dtype, round_to(limit.dtype, expected))) {
    return Fit::kFlushed;
  }
  if (within_limit(limit, got, expected, allowed, any_sign)) {
    return from_flushed_inputs ? Fit::kFlushed : Fit::kWithinLimit;
  }
  const double least_normal = power_of_two(format_of(limit.dtype).min_exponent);
  const bool underflows = expected != 0 && std::abs(expected) - allowed < least_normal;
  const bool flushed = underflows && std::abs(got - expected) <= allowed + least_normal;
  return limit.may_flush && flushed ? Fit::kFlushed : Fit::kWrong;
}

Limit allow_for_golden(Limit limit, const Tensor& golden, const Tensor& output) {
  if (!golden.present()) return limit;
  const bool usable = is_float(output.dtype())
                          ? golden.dtype() == output.dtype() || golden.dtype() == DType::kFloat64
                          : !is_float(golden.dtype());
  if (golden.shape() != output.shape() || !usable) {
    throw Error("the expected output is {}, but the operator gives {}{}", golden.spec().text(),
                output.spec().text(), is_float(output.dtype()) ? " (float64 would also do)" : "");
  }
  if (golden.dtype() != DType::kFloat64 && limit.ulps > 0 && !limit.correctly_rounded) {
    limit.ulps += 0.5;
    limit.source += " + 0.5 ULP for a rounded golden";
  }
  return limit;
}

}  // namespace optest
