#pragma once

#include <string>
#include <string_view>

#include "optest/accuracy/contract.h"
#include "optest/accuracy/rule.h"
#include "optest/tensor/dtype.h"

namespace optest {

// A rule made concrete for one call: an element may be off by ulps * ULP(r) + absolute + the
// slack that the reference gives it.
struct Limit {
  DType dtype = DType::kFloat32;  // of the output
  double ulps = 0;
  double absolute = 0;
  bool correctly_rounded = false;
  bool signed_zero = false;
  bool may_flush = false;
  bool may_overflow_early = false;
  bool check_bias = false;
  std::string source;         // the rule and the contract that it came from, for reports
  bool rounds_twice = false;  // see Rule; it changes what the bias is a mean over
  double slack_factor = 1;    // a contract's multiple of the reference's slack; at least 1

  static Limit resolve(const Rule& rule, const Contract& contract, std::string_view op,
                       DType data_type, DType output_type, std::string_view output = "output");
};

}  // namespace optest
