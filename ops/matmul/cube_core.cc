#include "optest/ops/matmul/cube_core.h"

#include <algorithm>
#include <utility>

namespace optest::matmul {
namespace {

using npu::Core;
using npu::Global;
using npu::Pipe;
using npu::Space;
using npu::Tile;

Box swapped(const Box& box) {
  return {{box.starts[1], box.starts[0]}, {box.shape[1], box.shape[0]}};
}

Box of_a(const Box& box, Span k) { return {{box.starts[0], k.first}, {box.shape[0], k.count}}; }
Box of_b(const Box& box, Span k) { return {{k.first, box.starts[1]}, {k.count, box.shape[1]}}; }

// The pieces of a span. An empty span has one, whose product of nothing clears the sums.
template <class Visitor>
void for_each_piece(Span span, int64_t length, Visitor visit) {
  for (int64_t done = 0; done == 0 || done < span.count; done += length) {
    visit(Span{span.first + done, std::min(length, span.count - done)});
  }
}

}  // namespace

Feed::Feed(Core& core, Space l0_space, CubePlan::Buffers l1, CubePlan::Buffers l0, int first_flag)
    : core_(core),
      l1_(core, Space::kL1, l1.bytes, l1.depth, Pipe::kCopyIn, Pipe::kLoad, first_flag),
      l0_(core, l0_space, l0.bytes, l0.depth, Pipe::kLoad, Pipe::kCube, first_flag) {}

void Feed::stage(Matrix matrix, bool transposed, const Box& box) {
  transposed_ = transposed != matrix.make_row_major();
  staged_box_ = transposed_ ? swapped(box) : box;
  staged_ = l1_.acquire(matrix.dtype(), staged_box_.shape[0], staged_box_.shape[1]);
  matrix.for_each_strip(staged_box_, [&](int64_t column, int64_t count, const Global& strip) {
    core_.copy_in(staged_.part(0, column, staged_.rows, count), strip);
  });
  l1_.publish();
}

Tile Feed::load(const Box& box) {
  const Box stored = transposed_ ? swapped(box) : box;
  const Tile tile = l0_.acquire(staged_.dtype, box.shape[0], box.shape[1]);
  core_.load(
      tile,
      staged_.part(stored.starts[0] - staged_box_.starts[0],
                   stored.starts[1] - staged_box_.starts[1], stored.shape[0], stored.shape[1]),
      transposed_);
  l0_.publish();
  return tile;
}

CubeCore::CubeCore(Core& core, const CubePlan& plan)
    : core_(core),
      tile_(plan.tile),
      a_(core, Space::kL0A, plan.l1_a, plan.l0a, 0),
      b_(core, Space::kL0B, plan.l1_b, plan.l0b, 4),
      bias_(core, Space::kL1, plan.l1_bias.bytes, 1, Pipe::kCopyIn, Pipe::kCube),
      sums_(core, Space::kL0C, plan.l0c.bytes, plan.l0c.depth, Pipe::kCube, Pipe::kCopyOut) {}

void CubeCore::compute_view(const Operands& operands, const Box& view, Span k,
                            const Matrix& target) {
  // Where K fits one L1 panel, a block's operands stay in L1 for all its L0 tiles.
  const bool resident = k.count <= tile_.k.l1;
  const BoxGrid blocks(view, {tile_.m.l1, tile_.n.l1});
  for (int64_t i = 0; i < blocks.size(); ++i) {
    if (resident) stage(operands, blocks[i], k);
    const BoxGrid tiles(blocks[i], {tile_.m.l0, tile_.n.l0});
    for (int64_t j = 0; j < tiles.size(); ++j) {
      compute_tile(operands, tiles[j], k, resident, target);
    }
    if (resident) unstage();
  }
}

void CubeCore::stage(const Operands& operands, const Box& box, Span k) {
  a_.stage(operands.a, operands.transpose_a, of_a(box, k));
  b_.stage(operands.b, operands.transpose_b, of_b(box, k));
}

void CubeCore::unstage() {
  a_.unstage();
  b_.unstage();
}

void CubeCore::start_from_bias(const Tile& sums, const Global& bias) {
  const Tile row = bias_.acquire(bias.dtype(), 1, sums.columns);
  core_.copy_in(row, bias);
  bias_.publish();
  core_.load_bias(sums, row);
  bias_.release();
}

void CubeCore::compute_tile(const Operands& operands, const Box& box, Span k, bool resident,
                            const Matrix& target) {
  core_.enter_tile(box.starts);
  const Tile sums =
      sums_.acquire(npu::working_type(operands.a.dtype()), box.shape[0], box.shape[1]);
  bool started = k.first == 0 && operands.bias.present();
  if (started) start_from_bias(sums, operands.bias.window(of_b(box, {0, 1})));
  for_each_piece(k, tile_.k.l1, [&](Span panel) {
    if (!resident) stage(operands, box, panel);
    for_each_piece(panel, tile_.k.l0, [&](Span step) {
      const Tile a = a_.load(of_a(box, step));
      const Tile b = b_.load(of_b(box, step));
      core_.matmul(sums, a, b, {.accumulate = std::exchange(started, true)});
      a_.unload();
      b_.unload();
    });
    if (!resident) unstage();
  });
  sums_.publish();
  target.for_each_strip(box, [&](int64_t column, int64_t count, const Global& strip) {
    core_.copy_out(strip, sums.part(0, column, sums.rows, count));
  });
  sums_.release();
}

}  // namespace optest::matmul
