#pragma once

#include <vector>

#include "optest/tensor/tensor.h"

// The NZ layout: a matrix padded to blocks of 16 rows by 32 bytes, and stored one column of blocks
// after another. As a tensor it has the shape [batch..., column blocks, padded rows, block width].

namespace optest {

constexpr int64_t fractal_width(DType dtype) { return 256 / bits_of(dtype); }

// Throws Error for a rank under 2.
Dims fractal_shape(const TensorSpec& matrix);

// The windows of the fractal tensor that hold the matrix rather than padding: its whole column
// blocks, then the ragged one.
std::vector<Box> fractal_contents(const TensorSpec& matrix);

// The padding is zero.
Tensor to_fractals(const Tensor& matrix);
void from_fractals(const Tensor& fractals, const Tensor& matrix);

}  // namespace optest
