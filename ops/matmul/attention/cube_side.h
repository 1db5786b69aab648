#pragma once

#include <deque>
#include <vector>

#include "optest/npu/ring.h"
#include "optest/ops/matmul/attention/flash.h"

// Internal: the cube core's part of the attention kernel.

namespace optest::attention {

// Each turn may have the scores of one step and the product of an earlier one. Their pieces
// alternate, so that the cube works on one while the slow copy out of L0C drains the other.
class CubeSide {
 public:
  CubeSide(npu::Core& core, const FlashPlan& plan);

  void begin_scores(const Step& step, const npu::Global& scores);
  void begin_product(const Step& step, const npu::Global& shares);
  void multiply();  // what was begun
  void finish_product(const npu::Global& products);

 private:
  using Runs = std::vector<Run<npu::Global>>;
  struct Task {
    const Step* step = nullptr;
    npu::Global slot;
  };

  // Stages that box of the step's keys or values, which may span several runs.
  npu::Tile stage(const Runs& runs, npu::Global Run<npu::Global>::* which, const Box& box);
  npu::Tile load(npu::Ring& l0, const npu::Tile& staged, bool transposed = false);
  void score_piece(int64_t first, int64_t count);
  void product_piece(int64_t first, int64_t count);

  npu::Core& core_;
  const FlashPlan& plan_;
  npu::Ring queries_;
  npu::Ring stream_;  // keys, shares and values
  npu::Ring a_;
  npu::Ring b_;
  npu::Ring scores_;
  npu::Ring products_;
  npu::Tile staged_queries_;
  npu::Tile product_;
  std::deque<Runs> runs_;  // of the steps whose product is still to come
  Task scoring_;
  Task weighing_;
};

}  // namespace optest::attention
