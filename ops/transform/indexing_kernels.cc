#include "optest/ops/transform/indexing_kernels.h"

#include <algorithm>

#include "optest/npu/expressions.h"
#include "optest/ops/common/moves.h"

namespace optest::transform {
namespace {

using npu::Axis;
using npu::Global;
using npu::Lanes;
using npu::Value;

// How much of the indexed axis is held in UB at a time.
int64_t chunk_length(const npu::Tiling& tiling) {
  return tiling.tile.empty() ? 1024 : std::max<int64_t>(tiling.tile.back(), 32);
}

// The same rows, with the last axis cut to another range.
Box along_last(Box box, int64_t first, int64_t count) {
  box.starts.back() = first;
  box.shape.back() = count;
  return box;
}

// With negative indices wrapped, and in 32 bits unless the axis is too long.
Value load_index(Lanes& lanes, const Global& window, int64_t length) {
  const Value index =
      convert(lanes.load(window), length <= INT32_MAX ? DType::kInt32 : DType::kInt64);
  return select(index < 0, index + length, index);
}

// The position in a chunk that each index names, or -1.
Value within_chunk(const Value& index, int64_t first, int64_t count) {
  const Value local = index - first;
  return convert(select((local >= 0) & (local < count), local, -1), DType::kInt32);
}

// All three have one rank, and agree on every axis but `axis`.
void gather_lines(const Launch& launch, Global output, Global x, Global index, int64_t axis) {
  const Dims order = move_to_end(x.rank(), {axis});
  npu::Tiling tiling = launch.tiling;
  reorder_axes(tiling, output.shape(), order);
  output = output.permute(order);
  x = x.permute(order);
  index = index.permute(order);
  const int64_t length = x.shape().back();
  const int64_t chunk = chunk_length(tiling);
  for_each_tile(launch.device, {output.shape()}, tiling, [&](Lanes& lanes, const Box& box) {
    const Value wanted = load_index(lanes, index.window(box), length);
    Value result = constant(lanes, 0, x.dtype(), wanted.rows(), wanted.columns());
    for (int64_t first = 0; first < length; first += chunk) {
      const int64_t count = std::min(chunk, length - first);
      const Value table = lanes.load_unconverted(x.window(along_last(box, first, count)));
      const Value local = within_chunk(wanted, first, count);
      result = select(local < 0, result, gather(table, max(local, 0), Axis::kColumns));
    }
    lanes.store(output.window(box), result);
  });
}

// Each index picks a slab that is long enough for a copy of its own, steered by the scalar unit.
// `x` has the output's shape, and stride 0 on the `index_rank` axes from `axis` on.
void copy_slabs(const Launch& launch, const Global& x, int64_t axis, int64_t stride) {
  const Global& index = launch.inputs[1];
  const int64_t length = launch.inputs[0].shape()[axis];
  const auto index_rank = static_cast<int64_t>(index.rank());
  const auto on_index_axes = [&](const Dims& dims) {
    return Dims(dims.begin() + axis, dims.begin() + axis + index_rank);
  };
  for_each_tile(launch.device, {x.shape()}, launch.tiling, [&](Lanes& lanes, const Box& box) {
    const Value picks = lanes.load_unconverted(
        index.window({on_index_axes(box.starts), on_index_axes(box.shape)}), index.rank());
    lanes.core().order(npu::Pipe::kVector, npu::Pipe::kScalar);
    Dims one_pick = box.shape;
    std::fill_n(one_pick.begin() + axis, index_rank, 1);
    const BoxGrid slabs(box, one_pick);
    for (int64_t i = 0; i < slabs.size(); ++i) {
      const int64_t pick = lanes.core().scalar_read(picks.tile(), 0, i);
      Layout slab = x.layout().window(slabs[i]);
      slab.offset += (pick < 0 ? pick + length : pick) * stride;
      lanes.move(launch.output.window(slabs[i]), x.with_layout(slab));
    }
  });
}

}  // namespace

void gather_kernel(const Launch& launch, int64_t axis) {
  gather_lines(launch, launch.output, launch.inputs[0], launch.inputs[1], axis);
}

void index_select_kernel(const Launch& launch, int64_t axis) {
  constexpr int64_t kLeastSlab = 16;
  const Global& x = launch.inputs[0];
  const Global& index = launch.inputs[1];
  const auto index_rank = static_cast<int64_t>(index.rank());
  Layout spread{launch.output.shape(), x.layout().strides, x.layout().offset};
  spread.strides.erase(spread.strides.begin() + axis);
  spread.strides.insert(spread.strides.begin() + axis, index_rank, 0);
  const int64_t stride = x.layout().strides[axis];
  if (index_rank == 0 ||
      element_count({x.shape().begin() + axis + 1, x.shape().end()}) >= kLeastSlab) {
    copy_slabs(launch, x.with_layout(spread), axis, stride);
    return;
  }
  // Otherwise it is a gather along the index's last axis, with x and the index both broadcast.
  const int64_t last = axis + index_rank - 1;
  spread.shape[last] = x.shape()[axis];
  spread.strides[last] = stride;
  Layout picks{launch.output.shape(), Dims(spread.rank(), 0), index.layout().offset};
  std::ranges::copy(index.layout().strides, picks.strides.begin() + axis);
  gather_lines(launch, launch.output, x.with_layout(spread), index.with_layout(picks), last);
}

// Copies x, then takes each tile of the indexed lines through UB, and lets every index try it.
void scatter_kernel(const Launch& launch, int64_t axis) {
  copy_window(launch.device, launch.output, launch.inputs[0], launch.tiling);
  const Dims order = move_to_end(launch.output.rank(), {axis});
  npu::Tiling tiling = launch.tiling;
  reorder_axes(tiling, launch.output.shape(), order);
  const Global output = launch.output.permute(order);
  const Global x = launch.inputs[0].permute(order);
  const Global index = launch.inputs[1].permute(order);
  const Global source = launch.inputs[2].permute(order);
  const int64_t length = x.shape().back();
  const int64_t picks = index.shape().back();
  const int64_t chunk = chunk_length(tiling);
  Dims lines = index.shape();
  lines.back() = length;
  for_each_tile(launch.device, {lines}, tiling, [&](Lanes& lanes, const Box& box) {
    const Value table = lanes.load_unconverted(x.window(box));
    for (int64_t first = 0; first < picks; first += chunk) {
      const Box part = along_last(box, first, std::min(chunk, picks - first));
      const Value local = within_chunk(load_index(lanes, index.window(part), length),
                                       box.starts.back(), box.shape.back());
      const Value values = lanes.load_unconverted(source.window(part));
      lanes.core().scatter(table.tile(), values.tile(), local.tile(), Axis::kColumns);
    }
    lanes.store(output.window(box), table);
  });
}

}  // namespace optest::transform
