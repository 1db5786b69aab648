#include "optest/accuracy/noisy.h"

#include <initializer_list>
#include <limits>
#include <string_view>

namespace optest {
namespace {

// The default limits of docs/operators.md.
constexpr double kSqrtUlps = 3;
constexpr double kRsqrtUlps = 2;
constexpr double kLogUlps = 3;
constexpr double kExpUlps = 3;

// The most that the contract allows any of the operators that a kernel may use for a function.
double ulps_of(const Contract& contract, std::initializer_list<std::string_view> operators,
               double usual) {
  double ulps = usual;
  if (contract.limits.empty()) return ulps;
  for (const std::string_view op : operators) {
    ulps = std::max(ulps, contract.limit_for(op, DType::kFloat32).ulps.value_or(usual));
  }
  return ulps;
}

}  // namespace

Arithmetic::Arithmetic(const Contract& contract, DType dtype, bool flushing)
    : sums_(contract),
      format_(format_of(dtype)),
      rounds_(dtype != DType::kFloat32),
      storing_loses_(flushing || rounds_),
      flushed_below_(flushing ? power_of_two(format_.min_exponent)
                              : -std::numeric_limits<double>::infinity()),
      exp_argument_((contract.fast_math ? 4 : 3) * kRoundoff),
      division_ulps_(ulps_of(contract, {"div", "real_div", "reciprocal"}, noisy::kDivisionUlps)),
      sqrt_ulps_(ulps_of(contract, {"sqrt"}, kSqrtUlps)),
      // A kernel may also divide by a root, so what the contract adds to those two counts here.
      rsqrt_ulps_(ulps_of(contract, {"rsqrt"}, kRsqrtUlps) + (sqrt_ulps_ - kSqrtUlps) +
                  (division_ulps_ - noisy::kDivisionUlps)),
      log_ulps_(ulps_of(contract, {"log", "log2"}, kLogUlps)),
      exp_ulps_(ulps_of(contract, {"exp", "exp2"}, kExpUlps)) {}

}  // namespace optest
