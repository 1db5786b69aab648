#pragma once

#include <cstdint>

// Internal: the product of matrices in double, for references. It is our own because a BLAS picks
// its kernel from a table of known processors, and is slow on one that is newer than the table.

namespace optest::wide {

struct MatrixView {
  const double* data;
  int64_t rows;
  int64_t columns;
  bool transposed = false;  // stored column by column
};

// sums += a b, where `sums` and `a` are dense and row-major. It runs on the calling thread.
void add_product(double* sums, const MatrixView& a, const MatrixView& b);

}  // namespace optest::wide
