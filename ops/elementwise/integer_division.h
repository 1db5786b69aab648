#pragma once

#include "optest/ops/elementwise/elementwise.h"

// Internal: what the operators that divide integers share.

namespace optest::elementwise {

int64_t floor_divide(int64_t a, int64_t b);
Value floor_divide_lanes(const Value& a, const Value& b);

// Both keep MIN / -1 out, and zero divisors unless they have a result: the first by refusing them,
// and the second from the data that `check` tries.
void require_integer_quotients(Operator& op, bool zero_divisor_allowed);
void integer_quotients(DataSets& sets, DType dtype, bool zero_divisor_allowed);

}  // namespace optest::elementwise
