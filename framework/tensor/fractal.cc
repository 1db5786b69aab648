#include "optest/tensor/fractal.h"

#include <cstring>

#include "optest/base/integers.h"

namespace optest {
namespace {

// The part of the matrix that a window of its fractals holds, with the same axes.
Tensor counterpart(const Tensor& matrix, const Box& contents) {
  const size_t rows_axis = matrix.rank() - 2;
  Layout layout = matrix.layout();
  const int64_t block_stride = layout.strides.back() * fractal_width(matrix.dtype());
  layout.strides.insert(layout.strides.end() - 2, block_stride);
  layout.shape = contents.shape;
  layout.offset += contents.starts[rows_axis] * block_stride;
  return matrix.with_layout(layout);
}

}  // namespace

Dims fractal_shape(const TensorSpec& matrix) {
  if (matrix.rank() < 2) throw Error("the NZ layout needs a matrix, not {}", matrix.text());
  const int64_t width = fractal_width(matrix.dtype);
  Dims shape(matrix.shape.begin(), matrix.shape.end() - 2);
  shape.push_back(ceil_div(matrix.shape.back(), width));
  shape.push_back(round_up(matrix.shape[matrix.rank() - 2], 16));
  shape.push_back(width);
  return shape;
}

std::vector<Box> fractal_contents(const TensorSpec& matrix) {
  const size_t axis = matrix.rank() - 2;
  const int64_t width = fractal_width(matrix.dtype);
  Box whole = Box::whole(fractal_shape(matrix));
  whole.shape[axis] = matrix.shape.back() / width;
  whole.shape[axis + 1] = matrix.shape[axis];
  Box ragged = whole;
  ragged.starts[axis] = whole.shape[axis];
  ragged.shape[axis] = 1;
  ragged.shape[axis + 2] = matrix.shape.back() % width;
  return {whole, ragged};
}

Tensor to_fractals(const Tensor& matrix) {
  Tensor fractals = Tensor::empty(matrix.dtype(), fractal_shape(matrix.spec()));
  std::memset(fractals.data(), 0, fractals.storage()->size());
  for (const Box& box : fractal_contents(matrix.spec())) {
    fractals.window(box).assign(counterpart(matrix, box));
  }
  return fractals;
}

void from_fractals(const Tensor& fractals, const Tensor& matrix) {
  for (const Box& box : fractal_contents(matrix.spec())) {
    counterpart(matrix, box).assign(fractals.window(box));
  }
}

}  // namespace optest
