#pragma once

#include <array>
#include <vector>

#include "optest/npu/ring.h"
#include "optest/ops/matmul/attention/flash.h"

// Internal: a vector core's part of the attention kernel, which is its share of each job's rows.
//
// The vector unit bounds the whole kernel. So this works in place, with the core's own
// instructions, where other kernels let Lanes allocate a tile for each result.

namespace optest::attention {

class VectorSide {
 public:
  VectorSide(npu::Core& core, int index, const FlashPlan& plan, const Scoring& scoring);

  // For the plan: how many scores fit in what the rest leaves of UB.
  static int64_t chunk_that_fits(const FlashPlan& plan, const Scoring& scoring, int64_t ub_bytes);

  npu::Core& core() const { return core_; }

  void softmax(const Step& step, int64_t turn, const npu::Global& scores,
               const npu::Global& shares);
  void accumulate(const Step& step, int64_t turn, const npu::Global& products);
  void store_without_keys(const Step& step);

 private:
  // Of each row of one step: the negated greatest score so far, and the sum of its shares.
  struct Statistics {
    npu::Tile shift;
    npu::Tile sum;
  };

  int64_t rows_of(const Step& step) const;
  bool sees_any(const Step& step, int64_t row) const;
  // Calls visit(first row, rows) for as many of this core's rows at a time as fit.
  template <class Visitor>
  void for_each_chunk(const Step& step, int64_t width, Visitor visit) const;
  // Calls visit(part, scratch of its shape, its first column) for about quarters of the columns.
  template <class Visitor>
  void for_each_strip(const npu::Tile& tile, Visitor visit) const;

  npu::Tile fetch(const npu::Global& window);
  // A window that is wider than the tile is filled up with zeros.
  void store(const npu::Global& window, const npu::Tile& tile);
  void fold(npu::Op op, const npu::Tile& column, const npu::Tile& tile);
  // tile = tile * factor + column, or with kMul, tile * column.
  void combine(npu::Op op, const npu::Tile& tile, const npu::Tile& column, double factor = 1);
  void invert(const npu::Tile& to, const npu::Tile& from, const npu::Tile& scratch);
  void cap(const npu::Tile& scores);
  void apply_mask(const npu::Tile& scores, const npu::Global& mask);
  void hide_outside_band(const npu::Tile& scores, int64_t first_row, int64_t first_key);
  void finish(const Step& step, const Statistics& last);

  npu::Core& core_;
  const FlashPlan& plan_;
  const Scoring& scoring_;
  int64_t first_row_;  // in a job
  npu::Ring incoming_;
  npu::Ring masks_;
  npu::Ring outgoing_;
  std::vector<npu::Tile> strips_;
  std::array<Statistics, FlashPlan::kLag>
      history_;  // from a step's softmax until its product is in
  Statistics total_;
  npu::Tile sums_;
};

}  // namespace optest::attention
