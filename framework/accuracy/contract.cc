#include "optest/accuracy/contract.h"

#include <algorithm>
#include <cmath>

#include "optest/tensor/rounding.h"

namespace optest {

bool Scope::covers(std::string_view op, DType dtype) const {
  return (operators.empty() || std::ranges::count(operators, op) > 0) &&
         (dtypes.empty() || std::ranges::count(dtypes, dtype) > 0);
}

std::optional<Contract> Contract::preset(std::string_view name) {
  if (name == "default") return Contract{};
  if (name == "ieee") return Contract{.name = "ieee", .flush_subnormals = false};
  if (name == "relaxed") {
    return Contract{.name = "relaxed",
                    .fast_math = true,
                    .tf32 = true,
                    .accumulator = Accumulator::kTruncatingFloat32};
  }
  return std::nullopt;
}

bool Contract::flushes(DType dtype) const {
  if (dtype == DType::kFloat16) return flush_float16;
  return flush_subnormals && (dtype == DType::kFloat32 || dtype == DType::kBFloat16);
}

double Contract::flushed(DType dtype, double value) const {
  return flushes(dtype) && is_subnormal(dtype, value) ? std::copysign(0.0, value) : value;
}

OperatorLimit Contract::limit_for(std::string_view op, DType dtype) const {
  OperatorLimit merged;
  for (const OperatorLimit& limit : limits) {
    if (!limit.scope.covers(op, dtype)) continue;
    if (limit.ulps) merged.ulps = limit.ulps;
    if (limit.absolute) merged.absolute = limit.absolute;
    if (limit.domain_min) merged.domain_min = limit.domain_min;
    if (limit.domain_max) merged.domain_max = limit.domain_max;
    if (limit.allow_bias) merged.allow_bias = limit.allow_bias;
    merged.reason += (merged.reason.empty() ? "" : "; ") + limit.reason;
  }
  return merged;
}

}  // namespace optest
