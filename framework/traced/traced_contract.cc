#include <array>
#include <nlohmann/json.hpp>

#include "optest/accuracy/noise.h"
#include "optest/traced/traced_output.h"

namespace optest {
namespace {

// The built-in operators whose `limit` clauses also hold for that function inside a reference.
constexpr std::array kFunctions = {
    "acos", "acosh", "asin",  "asinh", "atan", "atan2",  "atanh",    "cos",       "cosh",
    "div",  "elu",   "erf",   "erfc",  "exp",  "exp2",   "expm1",    "gelu",      "hypot",
    "log",  "log10", "log1p", "log2",  "mish", "pow",    "sigmoid",  "silu",      "sin",
    "sinh", "sqrt",  "rsqrt", "tan",   "tanh", "lgamma", "softplus", "reciprocal"};

}  // namespace

std::string traced_contract_json(const Contract& whole, DType data_type, std::string_view op) {
  const Contract contract = whole.for_call(op, data_type);
  nlohmann::json functions = nlohmann::json::object();
  for (const char* name : kFunctions) {
    const OperatorLimit own = contract.limit_for(name, data_type);
    if (own.ulps) functions[name]["ulps"] = *own.ulps;
    if (own.absolute) functions[name]["absolute"] = *own.absolute;
    if (own.absolute_times_input) functions[name]["times_input"] = *own.absolute_times_input;
    if (own.domain_min) functions[name]["domain_min"] = *own.domain_min;
    if (own.domain_max) functions[name]["domain_max"] = *own.domain_max;
  }
  return nlohmann::json{{"flush_subnormals", contract.flush_subnormals},
                        {"flush_float16", contract.flush_float16},
                        {"fast_math", contract.fast_math},
                        {"tf32", contract.tf32},
                        {"tf32x3", contract.tf32x3},
                        {"max_ignores_nan", contract.max_ignores_nan},
                        {"accumulator_roundoff", SumNoise::roundoff(contract.accumulator)},
                        {"truncating", contract.accumulator == Accumulator::kTruncatingFloat32},
                        {"functions", functions}}
      .dump();
}

}  // namespace optest
