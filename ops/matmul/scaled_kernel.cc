// scaled_matmul's kernel. The cube multiplies the codes over each stretch of K that has one scale,
// and its vector cores scale those products and add them up in float32.

#include <algorithm>
#include <deque>
#include <vector>

#include "optest/npu/core_group.h"
#include "optest/npu/expressions.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/matmul/cube_core.h"
#include "optest/ops/matmul/scaled_matmul.h"

namespace optest::matmul::scaled {
namespace {

using npu::Global;
using npu::Lanes;
using npu::Value;

// The type that the cube multiplies in. Every code, less any zero point, is exact in both 16-bit
// types, so a chip without float8 or int4 arithmetic loses nothing by widening them.
DType cube_type(const Launch& launch) {
  const DType a = launch.inputs[kA].dtype();
  const DType b = launch.inputs[kB].dtype();
  if (bits_of(a) == 16) return a;
  const bool shifted = launch.inputs[kBZeroPoint].present();
  if (a == DType::kInt8) return bits_of(b) == 4 || (b == a && !shifted) ? a : DType::kFloat16;
  return a == b && launch.device.chip().has(npu::Op::kMatmul, a) ? a : DType::kFloat16;
}

Global widened(const Launch& launch, Input factor, DType dtype) {
  const Global& codes = launch.inputs[factor];
  const Global zero_point = factor == kB ? launch.inputs[kBZeroPoint] : Global();
  if (codes.dtype() == dtype && !zero_point.present()) return codes;
  Global wide = launch.device.workspace(dtype, codes.shape());
  const ScaleBlocks blocks = zero_point.present() ? blocks_of(launch.signature, kBZeroPoint)
                                                  : ScaleBlocks::one_for(codes.shape());
  for_each_scaled_tile(
      launch.device, without_axes(launch.tiling), blocks, {codes, wide}, {zero_point},
      [&](const ScaledTile& tile) {
        const Value x = convert(tile.lanes.load(tile.elements[0]), DType::kFloat32);
        tile.lanes.store(tile.elements[1], zero_point.present() ? x - tile.entry(0) : x);
      });
  return wide;
}

// A factor's scales in float32, as [blocks along K, rows of a or columns of b].
struct Scales {
  Scales(const Launch& launch, Input input) {
    ScaleBlocks blocks = blocks_of(launch.signature, input);
    const size_t along_k = input == kAScale ? 1 : 0;
    length = blocks.lengths[along_k];
    if (!launch.inputs[input].present()) return;
    table = launch.device.workspace(DType::kFloat32,
                                    {blocks.counts[along_k], launch.output.shape()[1 - along_k]});
    blocks.lengths[along_k] = 1;
    for_each_scaled_tile(launch.device, without_axes(launch.tiling), blocks,
                         {along_k == 0 ? table : table.permute({1, 0})}, {launch.inputs[input]},
                         [](const ScaledTile& tile) {
                           const Value entry = tile.entry(0);
                           tile.lanes.store(
                               tile.elements[0],
                               broadcast(entry, entry.rows(), tile.elements[0].shape().back()));
                         });
  }

  Global at(int64_t k, int64_t first, int64_t count) const {
    return sliced(at_index(table, {k / length}), 0, first, count);
  }

  Global table;
  int64_t length;
};

// A vector core's rows of one tile of the output.
class Epilogue {
 public:
  Epilogue(const Launch& launch, const Scales& of_a, const Scales& of_b)
      : launch_(launch), of_a_(of_a), of_b_(of_b) {}

  Value start(Lanes& lanes, const Box& box) const {
    const Global& bias = launch_.inputs[kBias];
    const Value zeros = constant(lanes, 0, DType::kFloat32, box.shape[0], box.shape[1]);
    return bias.present() ? zeros + lanes.load(sliced(bias, 0, box.starts[1], box.shape[1]))
                          : zeros;
  }

  void add(Value& sum, const Global& products, const Box& box, int64_t k) const {
    Lanes& lanes = sum.lanes();
    Value term = convert(lanes.load(products), DType::kFloat32);
    if (of_a_.table.present()) {
      term = term * lanes.load(of_a_.at(k, box.starts[0], box.shape[0]), 0);
    }
    if (of_b_.table.present()) term = term * lanes.load(of_b_.at(k, box.starts[1], box.shape[1]));
    lanes.core().vector(npu::Op::kAdd, sum.tile(), {sum.tile(), term.tile()});
  }

  npu::UbPlan plan_for(const Dims& extents, DType of_products) const {
    npu::Core core = launch_.device.rehearsal();
    Lanes lanes(core, {});
    const Box box = Box::whole(extents);
    Value sum = start(lanes, box);
    add(sum, {0, of_products, Layout::dense(extents)}, box, 0);
    lanes.store(launch_.output.window(box), sum);
    return lanes.plan();
  }

 private:
  const Launch& launch_;
  const Scales& of_a_;
  const Scales& of_b_;
};

// The stretches of K over which both scales stay the same. An int32 sum can't wrap within one.
std::vector<Span> stretches_of(int64_t depth, const Scales& of_a, const Scales& of_b) {
  std::vector<Span> stretches;
  int64_t first = 0;
  while (first < depth) {
    const int64_t count = std::min({depth - first, of_a.length - first % of_a.length,
                                    of_b.length - first % of_b.length, int64_t{65536}});
    stretches.push_back({first, count});
    first += count;
  }
  return stretches;
}

// The rows of a tile that one of the group's vector cores takes. There may be none.
Box share_of(Box tile, int64_t rows, int index) {
  const int64_t skipped = std::min(index * rows, tile.shape[0]);
  tile.starts[0] += skipped;
  tile.shape[0] = std::min(rows, tile.shape[0] - skipped);
  return tile;
}

}  // namespace

void kernel(const Launch& launch) {
  if (launch.output.size() == 0) return;
  npu::Device& device = launch.device;
  const DType dtype = cube_type(launch);
  const Global a = widened(launch, kA, dtype);
  const Global b = widened(launch, kB, dtype);
  const Scales of_a(launch, kAScale);
  const Scales of_b(launch, kBScale);
  const Problem problem({}, a.shape()[0], a.shape()[1], b.shape()[1]);
  const CubePlan plan(device.chip(), launch.tiling, problem, dtype, false);
  const std::vector<Span> stretches = stretches_of(problem.k, of_a, of_b);

  // The cube's tile, cut until the vector cores can hold their sums.
  const Epilogue epilogue(launch, of_a, of_b);
  const int vectors = device.vector_cores_per_group();
  Dims share = {ceil_div(std::min(plan.tile.m.l0, problem.m), vectors),
                std::min(plan.tile.n.l0, problem.n)};
  const auto ub_plan = [&] {
    const npu::UbPlan single = epilogue.plan_for(share, npu::working_type(dtype));
    return launch.tiling.buffers == 1 ? single : single.double_buffered();
  };
  while (ub_plan().bytes() > device.chip().bytes(npu::Space::kUb) && share != Dims{1, 1}) {
    int64_t& longer = share[0] * vectors > share[1] || share[1] == 1 ? share[0] : share[1];
    longer = ceil_div(longer, 2);
  }
  const npu::UbPlan slots = ub_plan();
  const Dims extents = {share[0] * vectors, share[1]};
  const BoxGrid tiles(Box::whole(launch.output.shape()), extents);
  const auto groups =
      static_cast<int>(std::min<int64_t>({launch.tiling.core_limit(device.chip(), npu::Unit::kCube),
                                          device.most_groups(), tiles.size()}));
  const Global exchange =
      device.exchange(npu::working_type(dtype),
                      {groups, launch.tiling.buffers == 1 ? 1 : 4, extents[0], extents[1]});

  device.launch_groups(groups, [&](npu::CoreGroup& group) {
    CubeCore cube(group.cube(), plan);
    npu::Channel products(group, exchange, npu::Unit::kCube, 0);
    std::deque<Lanes> lanes;
    for (int v = 0; v < vectors; ++v) lanes.emplace_back(group.vector(v), slots);
    int64_t turn = 0;
    for (int64_t i = group.id(); i < tiles.size(); i += groups) {
      const Box tile = tiles[i];
      const CubeCore::Operands operands{Matrix(sliced(a, 0, tile.starts[0], tile.shape[0])),
                                        Matrix(sliced(b, 1, tile.starts[1], tile.shape[1]))};
      const Box local = Box::whole(tile.shape);
      std::vector<Value> sums;
      sums.reserve(ceil_div(tile.shape[0], share[0]));
      for (int v = 0; v < ceil_div(tile.shape[0], share[0]); ++v) {
        sums.push_back(epilogue.start(lanes[v], share_of(tile, share[0], v)));
      }
      for (const Span& k : stretches) {
        cube.compute_view(operands, local, k, Matrix(products.begin(group.cube(), turn)));
        products.end(group.cube(), turn);
        for (int v = 0; v < vectors; ++v) {
          const Global slot = products.begin(group.vector(v), turn);
          if (v < std::ssize(sums)) {
            epilogue.add(sums[v], slot.window(share_of(local, share[0], v)),
                         share_of(tile, share[0], v), k.first);
          }
          products.end(group.vector(v), turn);
        }
        ++turn;
      }
      for (int v = 0; v < std::ssize(sums); ++v) {
        lanes[v].store(launch.output.window(share_of(tile, share[0], v)), sums[v]);
      }
    }
  });
}

}  // namespace optest::matmul::scaled
