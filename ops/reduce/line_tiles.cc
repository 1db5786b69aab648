#include "optest/ops/reduce/line_tiles.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "optest/ops/common/moves.h"

namespace optest::reduce {

using npu::Axis;
using npu::Global;

// All windows have x's rank, and their axes are in the order in which tiles hold them.
struct LineTiles::Frame {
  const Launch& launch;
  Dims order;
  Dims reduced;  // positions in `order`
  Axis axis;
  int64_t length;
  Global x;
  Global output;

  size_t column_axes() const { return axis == Axis::kColumns ? reduced.size() : 1; }
};

namespace {

Box whole_lines(const LineTiles::Frame& frame, Box box) {
  for (const int64_t axis : frame.reduced) box.shape[axis] = frame.x.shape()[axis];
  return box;
}

// The output with an extent of 1 on each reduced axis, whether or not it keeps them.
Global with_reduced_axes(const Global& output, const Dims& axes, size_t rank) {
  if (output.rank() == rank) return output;
  Layout layout = output.layout();
  for (const int64_t axis : axes) {
    layout.shape.insert(layout.shape.begin() + axis, 1);
    layout.strides.insert(layout.strides.begin() + axis, 1);
  }
  return output.with_layout(layout);
}

// A kept axis along which x is contiguous. Lines then run down the tile, side by side.
std::optional<int64_t> contiguous_kept_axis(const Global& x, const Dims& axes) {
  constexpr int64_t kLeastColumns = 8;
  if (axes.empty()) return std::nullopt;  // Lines of one element have no direction.
  for (int64_t axis = 0; axis < std::ssize(x.shape()); ++axis) {
    const bool kept = std::ranges::count(axes, axis) == 0;
    if (kept && x.layout().strides[axis] == 1 && x.shape()[axis] >= kLeastColumns) return axis;
  }
  return std::nullopt;
}

LineTiles::Frame make_frame(const Launch& launch, const Global& x, const Global& output,
                            const Dims& axes, int64_t length) {
  const std::optional<int64_t> across = contiguous_kept_axis(x, axes);
  Dims last = axes;
  if (across) last.push_back(*across);
  const Dims order = move_to_end(x.rank(), last);
  Dims reduced = identity_permutation(axes.size());
  for (int64_t& axis : reduced) axis += std::ssize(order) - std::ssize(last);
  return {launch,
          order,
          reduced,
          across ? Axis::kRows : Axis::kColumns,
          length,
          x.permute(order),
          output.permute(order)};
}

void launch_frame(const LineTiles::Frame& frame, const npu::Tiling& tiling,
                  const LineKernel& kernel) {
  const bool down = frame.axis == Axis::kRows;
  const npu::Domain domain{frame.x.shape(), frame.reduced, down ? 128 : INT64_MAX};
  for_each_tile(frame.launch.device, domain, tiling, [&](npu::Lanes& lanes, const Box& box) {
    // Running down, a tile's rows must all belong to the same lines.
    Dims extents = box.shape;
    if (down) std::fill_n(extents.begin(), frame.reduced.front(), 1);
    const BoxGrid planes(box, extents);
    for (int64_t i = 0; i < planes.size(); ++i) {
      LineTiles lines(lanes, frame, planes[i]);
      kernel(lines);
    }
  });
}

// Folds each tile of x on its own, into a workspace that has x's axes but shorter lines.
Global fold_partly(const Launch& launch, const Global& x, const Dims& axes, Op combine) {
  const Dims order = move_to_end(x.rank(), axes);
  const Global source = x.permute(order);
  npu::Tiling tiling = without_axes(launch.tiling);
  tiling.tile = npu::fill_extents(source.shape(), 2048);
  Dims shape = x.shape();
  const size_t kept = x.rank() - axes.size();
  for (size_t i = kept; i < x.rank(); ++i) {
    shape[order[i]] = ceil_div(shape[order[i]], tiling.tile[i]);
  }

  Global partials = launch.device.workspace(npu::working_type(x.dtype()), shape);
  const Global target = partials.permute(order);
  for_each_tile(launch.device, {source.shape()}, tiling, [&](npu::Lanes& lanes, const Box& box) {
    Box place = box;
    for (size_t i = kept; i < x.rank(); ++i) {
      place.starts[i] /= tiling.tile[i];
      place.shape[i] = 1;
    }
    const Value values = lanes.load(source.window(box), axes.size());
    lanes.store(target.window(place), fold(combine, values, Axis::kColumns));
  });
  return partials;
}

}  // namespace

LineTiles::LineTiles(npu::Lanes& lanes, const Frame& frame, const Box& first_chunk)
    : lanes_(lanes),
      frame_(frame),
      lines_(whole_lines(frame, first_chunk)),
      chunks_(lines_, first_chunk.shape) {}

int64_t LineTiles::length() const { return frame_.length; }
Axis LineTiles::axis() const { return frame_.axis; }
const Attributes& LineTiles::attributes() const { return frame_.launch.attributes(); }

void LineTiles::for_each_chunk(const std::function<void(const Chunk&)>& visit) {
  const auto load = [&](const Box& box) {
    const int64_t first = frame_.reduced.empty() ? 0 : box.starts[frame_.reduced.back()];
    return Chunk{lanes_.load(frame_.x.window(box), frame_.column_axes()), first, box};
  };
  if (is_one_chunk()) {
    if (!resident_) resident_ = load(lines_);
    visit(*resident_);
    return;
  }
  for (int64_t i = 0; i < chunks_.size(); ++i) visit(load(chunks_[i]));
}

Value LineTiles::fold(Op op, const Map& map) {
  std::vector<Value> total;  // of one, from the first chunk on
  for_each_chunk([&](const Chunk& chunk) {
    const Value part = npu::fold(op, map ? map(chunk) : chunk.x, axis());
    total = {total.empty() ? part : apply(op, {total.front(), part})};
  });
  return total.at(0);
}

std::optional<Value> LineTiles::input(size_t index, const Chunk& chunk) {
  if (!frame_.launch.signature.has_input(index)) return std::nullopt;
  const int64_t count = chunk.box.shape[frame_.reduced.back()];
  const Global part = frame_.launch.inputs[index].window({{chunk.first}, {count}});
  return lanes_.load(part, axis() == Axis::kColumns ? 1 : 0);
}

Value LineTiles::beside(size_t input, const Chunk& chunk) {
  const Global whole = frame_.launch.inputs[input].permute(frame_.order);
  return lanes_.load(whole.window(chunk.box), frame_.column_axes());
}

void LineTiles::store_beside(size_t output, const Chunk& chunk, const Value& values) {
  lanes_.store(frame_.launch.outputs[output].permute(frame_.order).window(chunk.box), values);
}

Global LineTiles::per_line(const Global& entries) const {
  Box box = lines_;
  for (const int64_t axis : frame_.reduced) box.shape[axis] = 1;
  return entries.permute(frame_.order).window(box);
}

Value LineTiles::load_per_line(const Global& entries) {
  return lanes_.load(per_line(entries), frame_.column_axes());
}

void LineTiles::store_per_line(const Global& entries, const Value& values) {
  lanes_.store(per_line(entries), values);
}

void LineTiles::store(const Value& results) {
  Box box = lines_;
  for (const int64_t axis : frame_.reduced) box.shape[axis] = 1;
  lanes_.store(frame_.output.window(box), results);
}

void LineTiles::store_each(const Map& map) {
  for_each_chunk(
      [&](const Chunk& chunk) { lanes_.store(frame_.output.window(chunk.box), map(chunk)); });
}

void launch_lines(const Launch& launch, const Dims& axes, bool one_result_per_line,
                  const LineKernel& kernel, std::optional<Op> combine) {
  constexpr int64_t kLongLine = 32768;
  Global x = launch.inputs[0];
  const int64_t length = element_count(select(x.shape(), axes));
  const Global output =
      one_result_per_line ? with_reduced_axes(launch.output, axes, x.rank()) : launch.output;
  npu::Tiling tiling = launch.tiling;
  const bool idle_cores =
      output.size() < tiling.core_limit(launch.device.chip(), npu::Unit::kVector);
  if (combine && idle_cores && length >= kLongLine && !tiling.fixes_axes() &&
      !contiguous_kept_axis(x, axes)) {
    x = fold_partly(launch, x, axes, *combine);
  }

  const LineTiles::Frame frame = make_frame(launch, x, output, axes, length);
  reorder_axes(tiling, x.shape(), frame.order);
  launch_frame(frame, tiling, kernel);
}

Launch stage_of(const Launch& launch, std::vector<Global> inputs, const Global& output) {
  Launch stage = launch;
  stage.inputs = std::move(inputs);
  stage.output = output;
  return stage;
}

}  // namespace optest::reduce
