#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "optest/npu/global.h"

namespace optest::matmul {

// One matrix of a batch in global memory, as it is stored: strided, or as NZ fractals.
class Matrix {
 public:
  // `index` is a position in the broadcast batch, whose rank may exceed the operand's.
  Matrix(const npu::Global& operand, bool fractal, const Dims& index) : fractal_(fractal) {
    const auto own_axes = static_cast<std::ptrdiff_t>(fractal ? 3 : 2);
    Layout layout = operand.layout();
    const size_t batch_axes = layout.rank() - own_axes;
    for (size_t axis = 0; axis < batch_axes; ++axis) {
      const int64_t position = index[index.size() - batch_axes + axis];
      if (layout.shape[axis] > 1) layout.offset += position * layout.strides[axis];
    }
    layout.shape.erase(layout.shape.begin(), layout.shape.end() - own_axes);
    layout.strides.erase(layout.strides.begin(), layout.strides.end() - own_axes);
    window_ = operand.with_layout(std::move(layout));
  }

  explicit Matrix(const npu::Global& strided) : Matrix(strided, false, {}) {}

  DType dtype() const { return window_.dtype(); }

  // Swaps the axes of a column-major matrix, so that copies are contiguous. Returns whether it did.
  bool make_row_major() {
    const Dims& strides = window_.layout().strides;
    if (fractal_ || strides[1] == 1 || strides[0] != 1) return false;
    window_ = window_.permute({1, 0});
    return true;
  }

  // Calls visit(first column, columns, window) for the strips that make up the box. Columns count
  // from the box's first.
  template <class Visitor>
  void for_each_strip(const Box& box, Visitor visit) const {
    if (!fractal_) {
      visit(0, box.shape[1], window_.window(box));
      return;
    }
    const int64_t width = window_.shape().back();
    for (int64_t done = 0; done < box.shape[1];) {
      const int64_t column = box.starts[1] + done;
      const int64_t count = std::min(width - column % width, box.shape[1] - done);
      visit(done, count,
            window_.window(
                {{column / width, box.starts[0], column % width}, {1, box.shape[0], count}}));
      done += count;
    }
  }

 private:
  npu::Global window_;
  bool fractal_;
};

}  // namespace optest::matmul
