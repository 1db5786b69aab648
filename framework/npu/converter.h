#pragma once

#include <cstdint>

#include "optest/tensor/dtype.h"
#include "optest/tensor/rounding.h"

namespace optest::npu {

// Internal: the convert instruction on plain arrays. It rounds by shifting integers, as hardware
// does, and so shares no arithmetic with the reference of `cast`.
void convert_lanes(DType to_type, void* to, DType from_type, const void* from, int64_t count,
                   Rounding rounding, bool saturate);

}  // namespace optest::npu
