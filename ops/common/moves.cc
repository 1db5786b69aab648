#include "optest/ops/common/moves.h"

#include <optional>
#include <vector>

#include "optest/npu/expressions.h"

namespace optest {
namespace {

using npu::Global;
using npu::Lanes;

// The axis along which `from` is contiguous, if `to` is so along its last one instead, and both
// are long enough that transposing in UB beats moving element by element.
std::optional<int64_t> crossing_axis(const Global& to, const Global& from) {
  constexpr int64_t kLeast = 8;
  if (to.rank() < 2 || to.layout().strides.back() != 1 || to.shape().back() < kLeast ||
      from.layout().strides.back() == 1) {
    return std::nullopt;
  }
  for (size_t axis = 0; axis + 1 < from.rank(); ++axis) {
    if (from.layout().strides[axis] == 1 && from.shape()[axis] >= kLeast) return axis;
  }
  return std::nullopt;
}

void copy_transposing(npu::Device& device, Global to, Global from, int64_t crossing,
                      npu::Tiling tiling) {
  const size_t rank = to.rank();
  const auto last = static_cast<int64_t>(rank) - 1;
  const Dims order = move_to_end(rank, {crossing, last});
  reorder_axes(tiling, to.shape(), order);
  to = to.permute(order);
  from = from.permute(order);

  const Dims swapped = move_to_end(rank, {last - 1});
  const npu::Domain domain{.shape = to.shape(), .max_columns = 64};
  for_each_tile(device, domain, tiling, [&](Lanes& lanes, const Box& box) {
    Dims plane(rank, 1);
    plane[last - 1] = box.shape[last - 1];
    plane[last] = box.shape[last];
    const BoxGrid planes(box, plane);
    for (int64_t i = 0; i < planes.size(); ++i) {
      const npu::Value stored = lanes.load_unconverted(from.window(planes[i]).permute(swapped));
      lanes.store(to.window(planes[i]), transpose(stored));
    }
  });
}

}  // namespace

void copy_window(npu::Device& device, const Global& to, const Global& from,
                 const npu::Tiling& tiling) {
  std::vector<Global> windows = {to, from};
  if (!tiling.fixes_axes()) simplify_axes(windows);
  const Global& target = windows[0];
  const Global& source = windows[1];
  if (const auto crossing = crossing_axis(target, source)) {
    copy_transposing(device, target, source, *crossing, tiling);
    return;
  }
  const bool repeats = source.rank() > 0 && source.layout().strides.back() == 0;
  for_each_tile(device, {target.shape()}, tiling, [&](Lanes& lanes, const Box& box) {
    if (repeats) {
      lanes.store(target.window(box), lanes.load_unconverted(source.window(box)));
    } else {
      lanes.move(target.window(box), source.window(box));
    }
  });
}

void fill_window(npu::Device& device, const Global& to, Number value, const npu::Tiling& tiling) {
  std::vector<Global> windows = {to};
  if (!tiling.fixes_axes()) simplify_axes(windows);
  for_each_tile(device, {windows[0].shape()}, tiling, [&](Lanes& lanes, const Box& box) {
    lanes.store(windows[0].window(box),
                constant(lanes, value, to.dtype(), 1, element_count(box.shape)));
  });
}

}  // namespace optest
