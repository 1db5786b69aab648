#pragma once

#include <vector>

#include "optest/npu/tiling.h"

// Internal: other views of the same elements, for a Tensor or an npu::Global.

namespace optest {

// Elements `first`, `first + step` and so on along one axis.
template <class View>
View sliced(const View& view, size_t axis, int64_t first, int64_t count, int64_t step = 1) {
  Layout layout = view.layout();
  if (count > 0) layout.offset += first * layout.strides[axis];
  layout.shape[axis] = count;
  layout.strides[axis] *= step;
  return view.with_layout(layout);
}

// Without its first axes, at that index of them.
template <class View>
View at_index(const View& view, const Dims& index) {
  Layout layout = view.layout();
  for (size_t axis = 0; axis < index.size() && view.size() > 0; ++axis) {
    layout.offset += index[axis] * layout.strides[axis];
  }
  layout.shape.erase(layout.shape.begin(), layout.shape.begin() + std::ssize(index));
  layout.strides.erase(layout.strides.begin(), layout.strides.begin() + std::ssize(index));
  return view.with_layout(layout);
}

// With a new axis, along which it repeats.
template <class View>
View with_axis(const View& view, int64_t axis, int64_t extent = 1) {
  Layout layout = view.layout();
  layout.shape.insert(layout.shape.begin() + axis, extent);
  layout.strides.insert(layout.strides.begin() + axis, 0);
  return view.with_layout(layout);
}

// With one axis made two: runs of `length`, and their elements.
template <class View>
View split_axis(const View& view, int64_t axis, int64_t length) {
  Layout layout = view.layout();
  const int64_t stride = layout.strides[axis];
  layout.shape[axis] /= length;
  layout.strides[axis] *= length;
  layout.shape.insert(layout.shape.begin() + axis + 1, length);
  layout.strides.insert(layout.strides.begin() + axis + 1, stride);
  return view.with_layout(layout);
}

// A vector or a scalar, laid along one axis of `shape` and repeated along the others.
template <class View>
View along_axis(const View& view, size_t axis, const Dims& shape) {
  Layout layout{shape, Dims(shape.size(), 0), view.layout().offset};
  if (view.size() > 1) layout.strides[axis] = view.layout().strides.back();
  return view.with_layout(layout);
}

// Blocks of one length along an axis, which a kernel tiles as two axes.
struct BlockRun {
  int64_t axis;
  int64_t first_block;
  int64_t first_element;
  int64_t count;
  int64_t length;

  npu::Global elements(const npu::Global& whole) const {
    return split_axis(sliced(whole, axis, first_element, count * length), axis, length);
  }
  // Of a tensor that has one entry for each block.
  npu::Global entries(const npu::Global& whole) const {
    return with_axis(sliced(whole, axis, first_block, count), axis + 1);
  }
  // A case's tiling of the whole tensor, for these two axes.
  npu::Tiling tiling(npu::Tiling given, const Dims& shape) const {
    reorder_axes(given, shape, identity_permutation(shape.size()));
    for (Dims* extents : {&given.view, &given.tile}) {
      if (extents->empty()) continue;
      const int64_t extent = (*extents)[axis];
      (*extents)[axis] = std::max<int64_t>(extent / length, 1);
      extents->insert(extents->begin() + axis + 1, std::min(extent, length));
    }
    return given;
  }
};

// The whole blocks of an axis, and then the short one, if there are any.
inline std::vector<BlockRun> block_runs(int64_t axis, int64_t extent, int64_t length) {
  const int64_t whole = extent / length;
  std::vector<BlockRun> runs;
  if (whole > 0) runs.push_back({axis, 0, 0, whole, length});
  if (extent % length > 0) runs.push_back({axis, whole, whole * length, 1, extent % length});
  return runs;
}

}  // namespace optest
