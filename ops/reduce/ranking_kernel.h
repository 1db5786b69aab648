#pragma once

#include "optest/npu/tiling.h"

// Internal: the kernel behind topk, sort and moe_gate.

namespace optest::reduce {

// Writes the greatest or least elements along x's last axis in order, as many as `values` has room
// for, and their positions. NaN is the greatest, and the first of equals comes first.
void rank_lines(npu::Device& device, const npu::Tiling& tiling, const npu::Global& x,
                const npu::Global& values, const npu::Global& indices, bool largest);

}  // namespace optest::reduce
