#include "optest/accuracy/contract.h"

#include <algorithm>
#include <cmath>

#include "optest/tensor/rounding.h"

namespace optest {
namespace {

void set_fields(const DeviceRules& rules, Contract& contract) {
  const auto set = [](auto& field, const auto& value) { field = value.value_or(field); };
  set(contract.flush_subnormals, rules.flush_subnormals);
  set(contract.flush_float16, rules.flush_float16);
  set(contract.fast_math, rules.fast_math);
  set(contract.tf32, rules.tf32);
  set(contract.tf32x3, rules.tf32x3);
  set(contract.max_ignores_nan, rules.max_ignores_nan);
  set(contract.accumulator, rules.accumulator);
  set(contract.ties, rules.ties);
  set(contract.sort_ties, rules.sort_ties);
  set(contract.random_by_distribution, rules.random_by_distribution);
}

bool is_of_class(InputClass kind, DType dtype, double x) {
  switch (kind) {
    case InputClass::kNan:
      return std::isnan(x);
    case InputClass::kInfinity:
      return x == HUGE_VAL;
    case InputClass::kMinusInfinity:
      return x == -HUGE_VAL;
    case InputClass::kSubnormal:
      return is_subnormal(dtype, x);
    case InputClass::kZero:
      return x == 0;
  }
  return false;
}

}  // namespace

bool OperatorLimit::excuses(DType dtype, double x) const {
  return is_float(dtype) && std::ranges::any_of(excused_inputs, [&](InputClass kind) {
           return is_of_class(kind, dtype, x);
         });
}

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

void Contract::declare(const DeviceRules& rules) {
  const bool everywhere = rules.scope.operators.empty() && rules.scope.dtypes.empty();
  if (everywhere) set_fields(rules, *this);
  // A clause for all calls must still override the scoped ones before it.
  if (!everywhere || !scoped_rules.empty()) scoped_rules.push_back(rules);
}

Contract Contract::for_call(std::string_view op, DType dtype) const {
  Contract resolved = *this;
  resolved.scoped_rules.clear();
  // They are applied to the finished result. A draft may list thousands, which every copy would
  // hold.
  resolved.known_failures = {};
  for (const DeviceRules& rules : scoped_rules) {
    if (rules.scope.covers(op, dtype)) set_fields(rules, resolved);
  }
  return resolved;
}

bool Contract::flushes(DType dtype) const {
  if (dtype == DType::kFloat16) return flush_float16;
  return flush_subnormals && (dtype == DType::kFloat32 || dtype == DType::kBFloat16);
}

double Contract::flushed(DType dtype, double value) const {
  return flushes(dtype) && is_subnormal(dtype, value) ? std::copysign(0.0, value) : value;
}

OperatorLimit Contract::limit_for(std::string_view op, DType dtype, std::string_view output) const {
  OperatorLimit merged;
  for (const OperatorLimit& limit : limits) {
    if (!limit.scope.covers(op, dtype)) continue;
    if (!limit.outputs.empty() && std::ranges::count(limit.outputs, output) == 0) continue;
    if (limit.ulps) merged.ulps = limit.ulps;
    if (limit.absolute) merged.absolute = limit.absolute;
    if (limit.domain_min) merged.domain_min = limit.domain_min;
    if (limit.domain_max) merged.domain_max = limit.domain_max;
    if (limit.allow_bias) merged.allow_bias = limit.allow_bias;
    if (limit.absolute_times_input) merged.absolute_times_input = limit.absolute_times_input;
    if (limit.noise_factor) merged.noise_factor = limit.noise_factor;
    if (limit.any_zero_sign) merged.any_zero_sign = limit.any_zero_sign;
    merged.excused_inputs.insert(merged.excused_inputs.end(), limit.excused_inputs.begin(),
                                 limit.excused_inputs.end());
    merged.reason += (merged.reason.empty() ? "" : "; ") + limit.reason;
  }
  return merged;
}

}  // namespace optest
