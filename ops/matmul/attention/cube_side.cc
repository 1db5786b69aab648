#include "optest/ops/matmul/attention/cube_side.h"

#include <algorithm>

#include "optest/ops/common/axes.h"

namespace optest::attention {
namespace {

using npu::Global;
using npu::Pipe;
using npu::Space;
using npu::Tile;

constexpr int64_t kPiece = FlashPlan::kPiece;

int64_t factor_b_bytes(const FlashPlan& plan) {
  return std::max(kPiece * FlashPlan::kDepthBytes,
                  Tile::padded_bytes(plan.dtype, kPiece, plan.columns));
}

int64_t stream_bytes(const FlashPlan& plan) {
  return std::max(factor_b_bytes(plan), Tile::padded_bytes(plan.dtype, plan.rows, kPiece));
}

// Enough in flight to hide the latency of global memory.
int64_t stream_depth(const npu::Chip& chip, const FlashPlan& plan) {
  return plan.buffers == 1
             ? 1
             : std::clamp<int64_t>(chip.bytes(Space::kL1) / 2 / stream_bytes(plan), 1, 12);
}

}  // namespace

CubeSide::CubeSide(npu::Core& core, const FlashPlan& plan)
    : core_(core),
      plan_(plan),
      queries_(core, Space::kL1, Tile::padded_bytes(plan.dtype, plan.rows, plan.depth),
               plan.buffers, Pipe::kCopyIn, Pipe::kLoad, 0),
      stream_(core, Space::kL1, stream_bytes(plan), stream_depth(core.chip(), plan), Pipe::kCopyIn,
              Pipe::kLoad, 2),
      a_(core, Space::kL0A, plan.rows * FlashPlan::kDepthBytes, plan.buffers, Pipe::kLoad,
         Pipe::kCube, 0),
      b_(core, Space::kL0B, factor_b_bytes(plan), plan.buffers, Pipe::kLoad, Pipe::kCube, 2),
      scores_(core, Space::kL0C, Tile::padded_bytes(DType::kFloat32, plan.rows, kPiece),
              plan.buffers, Pipe::kCube, Pipe::kCopyOut, 0),
      products_(core, Space::kL0C, Tile::padded_bytes(DType::kFloat32, plan.rows, plan.columns), 1,
                Pipe::kCube, Pipe::kCopyOut, 2) {}

void CubeSide::begin_scores(const Step& step, const Global& scores) {
  scoring_ = {&step, scores};
  core_.enter_tile(step.job.starts);
  runs_.push_back(step.head->runs(core_, step.first_key, step.keys));
  if (!step.is_first) return;
  staged_queries_ = queries_.acquire(plan_.dtype, step.job.shape[0], plan_.depth);
  core_.copy_in(staged_queries_,
                sliced(step.head->queries, 0, step.job.starts[0], step.job.shape[0]));
  queries_.publish();
}

void CubeSide::begin_product(const Step& step, const Global& shares) {
  weighing_ = {&step, shares};
}

void CubeSide::multiply() {
  const auto left_of = [](const Task& task, int64_t first) {
    return task.step != nullptr ? std::min(kPiece, task.step->keys - first) : 0;
  };
  for (int64_t first = 0; first < plan_.keys; first += kPiece) {
    if (const int64_t count = left_of(scoring_, first); count > 0) score_piece(first, count);
    if (const int64_t count = left_of(weighing_, first); count > 0) product_piece(first, count);
  }
  if (scoring_.step != nullptr && scoring_.step->is_last) queries_.release();
  scoring_ = weighing_ = {};
}

void CubeSide::finish_product(const Global& products) {
  products_.publish();
  core_.copy_out(products.window({{0, 0}, {product_.rows, product_.columns}}), product_);
  products_.release();
  runs_.pop_front();
}

Tile CubeSide::stage(const Runs& runs, Global Run<Global>::* which, const Box& box) {
  const Tile staged = stream_.acquire(plan_.dtype, box.shape[0], box.shape[1]);
  int64_t start = -box.starts[0];  // of the run, in the tile
  for (const Run<Global>& run : runs) {
    const Global& matrix = run.*which;
    const int64_t first = std::max<int64_t>(start, 0);
    if (const int64_t count = std::min(start + matrix.shape()[0], staged.rows) - first; count > 0) {
      core_.copy_in(staged.part(first, 0, count, staged.columns),
                    matrix.window({{first - start, box.starts[1]}, {count, staged.columns}}));
    }
    start += matrix.shape()[0];
  }
  stream_.publish();
  return staged;
}

Tile CubeSide::load(npu::Ring& l0, const Tile& staged, bool transposed) {
  const Tile tile = transposed ? l0.acquire(staged.dtype, staged.columns, staged.rows)
                               : l0.acquire(staged.dtype, staged.rows, staged.columns);
  core_.load(tile, staged, transposed);
  l0.publish();
  return tile;
}

void CubeSide::score_piece(int64_t first, int64_t count) {
  const int64_t rows = staged_queries_.rows;
  const int64_t stride = FlashPlan::kDepthBytes / size_of(plan_.dtype);
  const Tile scores = scores_.acquire(DType::kFloat32, rows, count);
  for (int64_t d = 0; d < plan_.depth; d += stride) {
    const int64_t length = std::min(stride, plan_.depth - d);
    const Tile a = load(a_, staged_queries_.part(0, d, rows, length));
    const Tile b =
        load(b_, stage(runs_.back(), &Run<Global>::keys, {{first, d}, {count, length}}), true);
    stream_.release();
    core_.matmul(scores, a, b, {.accumulate = d > 0});
    a_.release();
    b_.release();
  }
  scores_.publish();
  core_.copy_out(scoring_.slot.window({{0, first}, {rows, count}}), scores);
  scores_.release();
}

void CubeSide::product_piece(int64_t first, int64_t count) {
  const Box& job = weighing_.step->job;
  if (first == 0) product_ = products_.acquire(DType::kFloat32, job.shape[0], job.shape[1]);
  const Tile a =
      load(a_, stage({{weighing_.slot}}, &Run<Global>::keys, {{0, first}, {job.shape[0], count}}));
  stream_.release();
  const Tile b = load(b_, stage(runs_.front(), &Run<Global>::values,
                                {{first, job.starts[1]}, {count, job.shape[1]}}));
  stream_.release();
  core_.matmul(product_, a, b, {.accumulate = first > 0});
  a_.release();
  b_.release();
}

}  // namespace optest::attention
