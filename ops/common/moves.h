#pragma once

#include "optest/npu/tiling.h"
#include "optest/tensor/number.h"

// Whole launches that copy or fill a window of global memory, bit for bit and of any type.

namespace optest {

// The windows have one shape, which a tile or view of the case refers to.
void copy_window(npu::Device& device, const npu::Global& to, const npu::Global& from,
                 const npu::Tiling& tiling);

void fill_window(npu::Device& device, const npu::Global& to, Number value,
                 const npu::Tiling& tiling);

// The same cores and buffers, for a launch whose axes the case's tile does not describe.
inline npu::Tiling without_axes(const npu::Tiling& tiling) {
  return {.cores = tiling.cores, .buffers = tiling.buffers};
}

}  // namespace optest
