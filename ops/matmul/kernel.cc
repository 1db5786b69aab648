#include <algorithm>

#include "optest/npu/expressions.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/matmul/cube_core.h"

namespace optest::matmul {
namespace {

using npu::Core;
using npu::Global;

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
  const CubePlan plan(launch.device.chip(), launch.tiling, problem, launch.inputs[0].dtype(),
                      launch.inputs[2].present());
  const Global bias =
      launch.inputs[2].present() ? launch.inputs[2].broadcast_to({1, problem.n}) : Global();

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
    CubeCore cube(core, plan);
    for (int64_t i = core.id(); i < views.size(); i += cores) {
      const auto [index, view] = split_box(views[i]);
      const int64_t first = index.front() * plan.split_depth;
      const CubeCore::Operands operands{{launch.inputs[0], launch.fractal_inputs[0], index},
                                        {launch.inputs[1], launch.fractal_inputs[1], index},
                                        bias,
                                        problem.transpose_a,
                                        problem.transpose_b};
      cube.compute_view(operands, view, {first, std::min(plan.split_depth, problem.k - first)},
                        {target, launch.fractal_output && !split, index});
    }
  });
  if (split) add_partial_sums(launch, target);
}

}  // namespace optest::matmul
