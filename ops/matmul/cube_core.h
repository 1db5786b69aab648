#pragma once

#include "optest/npu/ring.h"
#include "optest/ops/matmul/cube_plan.h"
#include "optest/ops/matmul/matrix.h"

// Internal: products of matrices on one cube core.

namespace optest::matmul {

// A stretch of K.
struct Span {
  int64_t first;
  int64_t count;
};

// A or B on its way from global memory, through L1, to L0. Boxes are in the product's axes.
class Feed {
 public:
  Feed(npu::Core& core, npu::Space l0_space, CubePlan::Buffers l1, CubePlan::Buffers l0,
       int first_flag);

  void stage(Matrix matrix, bool transposed, const Box& box);
  void unstage() { l1_.release(); }
  npu::Tile load(const Box& box);
  void unload() { l0_.release(); }

 private:
  npu::Core& core_;
  npu::Ring l1_;
  npu::Ring l0_;
  bool transposed_ = false;
  Box staged_box_;
  npu::Tile staged_;
};

class CubeCore {
 public:
  struct Operands {
    Matrix a;
    Matrix b;
    npu::Global bias;  // 1 x n, or absent
    bool transpose_a = false;
    bool transpose_b = false;
  };

  CubeCore(npu::Core& core, const CubePlan& plan);

  // Writes that part of the product, over that stretch of K, to the same part of `target`.
  void compute_view(const Operands& operands, const Box& view, Span k, const Matrix& target);

 private:
  void stage(const Operands& operands, const Box& box, Span k);
  void unstage();
  void start_from_bias(const npu::Tile& sums, const npu::Global& bias);
  void compute_tile(const Operands& operands, const Box& box, Span k, bool resident,
                    const Matrix& target);

  npu::Core& core_;
  npu::CubeTile tile_;
  Feed a_;
  Feed b_;
  npu::Ring bias_;
  npu::Ring sums_;
};

}  // namespace optest::matmul
