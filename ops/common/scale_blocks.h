#pragma once

#include <functional>
#include <vector>

#include "optest/ops/common/boxwise.h"

// Internal: which entry of a scale or a zero point belongs to each element of a tensor.

namespace optest {

// One scale for the tensor, for each row or for each column is just a block of that shape.
struct ScaleBlocks {
  Dims counts;   // the scale's shape, at the tensor's rank
  Dims lengths;  // of a block, along each axis

  static ScaleBlocks one_for(Dims shape) {
    for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 1);
    return {Dims(shape.size(), 1), shape};
  }

  // A scale of any rank that has as many entries as `counts`, with that shape.
  template <class View>
  View shaped(const View& scale) const {
    if (scale.shape() == counts) return scale;
    Layout layout{counts, Dims(counts.size(), 0), scale.layout().offset};
    for (size_t axis = 0; axis < counts.size(); ++axis) {
      if (counts[axis] > 1) layout.strides[axis] = scale.layout().strides.back();
    }
    return scale.with_layout(layout);
  }

  // The entry for each element of the box. `absent` stands in for a scale that is.
  std::vector<double> read(Evaluation& evaluation, const Tensor& scale, const Box& box,
                           double absent) const;
};

// A tile of a kernel that applies scales.
struct ScaledTile {
  npu::Lanes& lanes;
  std::vector<npu::Global> elements;  // its window of each tensor
  std::vector<npu::Global> entries;   // and of each scale, which broadcasts to that

  // In float32.
  npu::Value entry(size_t index) const;
};

// Tiles tensors of one shape, together with their scales. Absent ones stay absent.
void for_each_scaled_tile(npu::Device& device, const npu::Tiling& tiling, const ScaleBlocks& blocks,
                          const std::vector<npu::Global>& elements,
                          std::vector<npu::Global> entries,
                          const std::function<void(const ScaledTile&)>& body);

}  // namespace optest
