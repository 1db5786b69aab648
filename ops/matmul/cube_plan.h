#pragma once

#include "optest/npu/tiling.h"
#include "optest/ops/matmul/matmul.h"

namespace optest::matmul {

// How a matmul is cut up for one chip, and what that takes of each scratchpad.
struct CubePlan {
  // Throws TilingError if the case's tile is malformed or does not fit.
  CubePlan(const npu::Chip& chip, const npu::Tiling& tiling, const Problem& problem, DType dtype,
           bool biased);

  struct Buffers {
    int64_t bytes = 0;
    int64_t depth = 1;
  };

  npu::CubeTile tile;
  Dims view;  // rows and columns of the output that a core takes at a time
  int64_t splits = 1;
  int64_t split_depth = 0;  // the length of K in each split
  Buffers l1_a;
  Buffers l1_b;
  Buffers l1_bias;
  Buffers l0a;
  Buffers l0b;
  Buffers l0c;
};

}  // namespace optest::matmul
