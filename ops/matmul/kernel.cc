#include <algorithm>
#include <optional>

#include "optest/npu/expressions.h"
#include "optest/npu/ring.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/matmul/cube_plan.h"
#include "optest/ops/matmul/matrix.h"

namespace optest::matmul {
namespace {

using npu::Core;
using npu::Global;
using npu::Pipe;
using npu::Ring;
using npu::Space;
using npu::Tile;

Box swapped(const Box& box) {
  return {{box.starts[1], box.starts[0]}, {box.shape[1], box.shape[0]}};
}

// A or B on its way from global memory, through L1, to L0. Boxes are in the product's axes.
class Factor {
 public:
  Factor(Core& core, Space l0_space, CubePlan::Buffers l1, CubePlan::Buffers l0, int first_flag)
      : core_(core),
        l1_(core, Space::kL1, l1.bytes, l1.depth, Pipe::kCopyIn, Pipe::kLoad, first_flag),
        l0_(core, l0_space, l0.bytes, l0.depth, Pipe::kLoad, Pipe::kCube, first_flag) {}

  void stage(Matrix matrix, bool transposed, const Box& box) {
    transposed_ = transposed != matrix.make_row_major();
    staged_box_ = transposed_ ? swapped(box) : box;
    staged_ = l1_.acquire(matrix.dtype(), staged_box_.shape[0], staged_box_.shape[1]);
    matrix.for_each_strip(staged_box_, [&](int64_t column, int64_t count, const Global& strip) {
      core_.copy_in(staged_.part(0, column, staged_.rows, count), strip);
    });
    l1_.publish();
  }
  void unstage() { l1_.release(); }

  Tile load(const Box& box) {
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
  void unload() { l0_.release(); }

 private:
  Core& core_;
  Ring l1_;
  Ring l0_;
  bool transposed_ = false;
  Box staged_box_;
  Tile staged_;
};

// A stretch of K.
struct Span {
  int64_t first;
  int64_t count;
};

// One core's share of the product.
class CubeCore {
 public:
  CubeCore(Core& core, const Launch& launch, const Problem& problem, const CubePlan& plan)
      : core_(core),
        launch_(launch),
        problem_(problem),
        tile_(plan.tile),
        a_(core, Space::kL0A, plan.l1_a, plan.l0a, 0),
        b_(core, Space::kL0B, plan.l1_b, plan.l0b, 4),
        bias_(core, Space::kL1, plan.l1_bias.bytes, 1, Pipe::kCopyIn, Pipe::kCube),
        sums_(core, Space::kL0C, plan.l0c.bytes, plan.l0c.depth, Pipe::kCube, Pipe::kCopyOut) {}

  void compute_view(const Dims& batch, const Box& view, Span k, const Matrix& target) {
    batch_ = batch;
    // Where K fits one L1 panel, a block's operands stay in L1 for all its L0 tiles.
    const bool resident = k.count <= tile_.k.l1;
    const BoxGrid blocks(view, {tile_.m.l1, tile_.n.l1});
    for (int64_t i = 0; i < blocks.size(); ++i) {
      if (resident) stage(blocks[i], k);
      const BoxGrid tiles(blocks[i], {tile_.m.l0, tile_.n.l0});
      for (int64_t j = 0; j < tiles.size(); ++j) compute_tile(tiles[j], k, resident, target);
      if (resident) unstage();
    }
  }

 private:
  static Box of_a(const Box& box, Span k) {
    return {{box.starts[0], k.first}, {box.shape[0], k.count}};
  }
  static Box of_b(const Box& box, Span k) {
    return {{k.first, box.starts[1]}, {k.count, box.shape[1]}};
  }

  // The pieces of a span. An empty span has one, whose product of nothing clears the sums.
  template <class Visitor>
  static void for_each_piece(Span span, int64_t length, Visitor visit) {
    for (int64_t done = 0; done == 0 || done < span.count; done += length) {
      visit(Span{span.first + done, std::min(length, span.count - done)});
    }
  }

  void stage(const Box& box, Span k) {
    a_.stage({launch_.inputs[0], launch_.fractal_inputs[0], batch_}, problem_.transpose_a,
             of_a(box, k));
    b_.stage({launch_.inputs[1], launch_.fractal_inputs[1], batch_}, problem_.transpose_b,
             of_b(box, k));
  }
  void unstage() {
    a_.unstage();
    b_.unstage();
  }

  void start_from_bias(const Tile& sums, const Box& box) {
    const Global bias = launch_.inputs[2].broadcast_to({1, problem_.n});
    const Tile row = bias_.acquire(bias.dtype(), 1, box.shape[1]);
    core_.copy_in(row, bias.window({{0, box.starts[1]}, {1, box.shape[1]}}));
    bias_.publish();
    core_.load_bias(sums, row);
    bias_.release();
  }

  void compute_tile(const Box& box, Span k, bool resident, const Matrix& target) {
    core_.enter_tile(box.starts);
    const DType accumulator = npu::working_type(launch_.inputs[0].dtype());
    const Tile sums = sums_.acquire(accumulator, box.shape[0], box.shape[1]);
    bool started = k.first == 0 && launch_.inputs[2].present();
    if (started) start_from_bias(sums, box);
    for_each_piece(k, tile_.k.l1, [&](Span panel) {
      if (!resident) stage(box, panel);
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

  Core& core_;
  const Launch& launch_;
  const Problem& problem_;
  npu::CubeTile tile_;
  Factor a_;
  Factor b_;
  Ring bias_;
  Ring sums_;
  Dims batch_;
};

// A box of [..., rows, columns] that holds one matrix's part: its leading index, and that part.
std::pair<Dims, Box> split_box(const Box& box) {
  return {{box.starts.begin(), box.starts.end() - 2},
          {{box.starts.end() - 2, box.starts.end()}, {box.shape.end() - 2, box.shape.end()}}};
}

Dims one_matrix_at_a_time(size_t rank, const Dims& extents) {
  Dims all(rank - 2, 1);
  all.insert(all.end(), extents.begin(), extents.end());
  return all;
}

// Adds up the splits of K, on the vector cores.
void add_partial_sums(const Launch& launch, const Global& partials) {
  const Dims& shape = launch.signature.output.shape;
  npu::Tiling tiling = without_axes(launch.tiling);
  tiling.tile = one_matrix_at_a_time(shape.size(), {16, 128});
  for_each_tile(launch.device, {shape}, tiling, [&](npu::Lanes& lanes, const Box& box) {
    const auto load = [&](int64_t split) {
      Box part = box;
      part.starts.insert(part.starts.begin(), split);
      part.shape.insert(part.shape.begin(), 1);
      return lanes.load(partials.window(part));
    };
    npu::Value sum = load(0);
    for (int64_t split = 1; split < partials.shape().front(); ++split) sum = sum + load(split);
    const auto [batch, part] = split_box(box);
    Matrix(launch.output, launch.fractal_output, batch)
        .for_each_strip(part, [&](int64_t column, int64_t count, const Global& strip) {
          lanes.store(strip, sum.alias(sum.tile().part(0, column, sum.rows(), count)));
        });
  });
}

}  // namespace

void kernel(const Launch& launch) {
  if (launch.signature.output.size() == 0) return;
  if (launch.fractal_inputs[2]) throw Unsupported("a bias can't be stored as NZ");
  const Problem problem(launch.signature);
  const CubePlan plan(launch, problem);

  Dims shape = launch.signature.output.shape;
  shape.insert(shape.begin(), plan.splits);
  const bool split = plan.splits > 1;
  const Global target =
      split ? launch.device.workspace(npu::working_type(launch.inputs[0].dtype()), shape)
            : launch.output;

  const BoxGrid views(Box::whole(shape), one_matrix_at_a_time(shape.size(), plan.view));
  const auto cores = static_cast<int>(std::min<int64_t>(
      launch.tiling.core_limit(launch.device.chip(), npu::Unit::kCube), views.size()));
  launch.device.launch(npu::Unit::kCube, cores, [&](Core& core) {
    CubeCore cube(core, launch, problem, plan);
    for (int64_t i = core.id(); i < views.size(); i += cores) {
      const auto [index, view] = split_box(views[i]);
      const int64_t first = index.front() * plan.split_depth;
      cube.compute_view(index, view, {first, std::min(plan.split_depth, problem.k - first)},
                        {target, launch.fractal_output && !split, index});
    }
  });
  if (split) add_partial_sums(launch, target);
}

}  // namespace optest::matmul
