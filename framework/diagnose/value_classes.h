#pragma once

#include <array>
#include <cmath>

#include "optest/diagnose/finding.h"
#include "optest/tensor/rounding.h"

namespace optest {

// Internal: a kind of special value, which a failure may depend on.
struct ValueClass {
  Symptom symptom;
  const char* name;
  bool (*holds)(DType dtype, double x);
};

inline std::array<ValueClass, 5> value_classes() {
  return {{{Symptom::kNan, "NaN", [](DType, double x) { return std::isnan(x); }},
           {Symptom::kInfinity, "infinity", [](DType, double x) { return std::isinf(x); }},
           {Symptom::kZero, "-0", [](DType, double x) { return x == 0 && std::signbit(x); }},
           {Symptom::kZero, "zero", [](DType, double x) { return x == 0; }},
           {Symptom::kSubnormal, "subnormals",
            [](DType dtype, double x) { return is_float(dtype) && is_subnormal(dtype, x); }}}};
}

}  // namespace optest
