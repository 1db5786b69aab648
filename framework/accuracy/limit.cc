#include "optest/accuracy/limit.h"

#include <fmt/format.h>

namespace optest {

Limit Limit::resolve(const Rule& rule, const Contract& contract, std::string_view op,
                     DType data_type, DType output_type, std::string_view output) {
  Limit limit{.dtype = output_type, .source = contract.name + " contract: exact"};
  if (!is_float(output_type)) return limit;

  const bool narrow = is_low_precision(output_type);
  limit.ulps = narrow ? rule.narrow_ulps : rule.ulps;
  limit.correctly_rounded = rule.kind == Rule::Kind::kCorrectlyRounded;
  limit.signed_zero = rule.signed_zero;
  limit.may_flush = rule.may_flush && contract.for_call(op, data_type).flushes(output_type);
  // A float32 intermediate overflows early only where the output has float32's range.
  limit.may_overflow_early = rule.may_overflow_early && format_of(output_type).max_exponent >= 127;
  limit.rounds_twice = rule.rounds_twice;
  limit.check_bias = narrow && rule.kind != Rule::Kind::kExact;

  const OperatorLimit own = contract.limit_for(op, data_type, output);
  limit.ulps = own.ulps.value_or(limit.ulps);
  limit.absolute = own.absolute.value_or(0);
  limit.correctly_rounded &= !own.ulps && limit.absolute == 0;
  limit.slack_factor = own.noise_factor.value_or(1);
  limit.correctly_rounded &= own.absolute_times_input.value_or(0) == 0;
  limit.signed_zero &= !own.any_zero_sign.value_or(false);
  limit.check_bias &= !own.allow_bias.value_or(false);

  if (limit.correctly_rounded) {
    limit.source = contract.name + " contract: correctly rounded";
  } else if (limit.ulps > 0) {
    limit.source = fmt::format("{} contract: {} ULP", contract.name, limit.ulps);
  }
  if (limit.absolute > 0) limit.source += fmt::format(" + {}", limit.absolute);
  if (own.absolute_times_input) limit.source += fmt::format(" + {} |x|", *own.absolute_times_input);
  if (own.noise_factor) limit.source += fmt::format(", noise x {}", *own.noise_factor);
  if (!own.reason.empty()) limit.source += fmt::format(" ({})", own.reason);
  return limit;
}

}  // namespace optest
