#pragma once

#include "optest/op/operator.h"

// The kernels of the operators that indexing.cc registers. `axis` is not negative.

namespace optest::transform {

void gather_kernel(const Launch& launch, int64_t axis);
void index_select_kernel(const Launch& launch, int64_t axis);
void scatter_kernel(const Launch& launch, int64_t axis);

}  // namespace optest::transform
