#pragma once

#include <functional>
#include <span>

#include "optest/op/operator.h"

// Internal: the reference of any operator whose results are sums of products.

namespace optest::matmul {

// The most that one panel has.
inline constexpr int64_t kPanelRows = 512;
inline constexpr int64_t kPanelColumns = kBlockSize;

// Fills a box of a matrix, in row-major order.
using MatrixReader = std::function<void(const Box& box, std::span<double> values)>;
MatrixReader reader_of(const Tensor& matrix);

// A part of the output: a b + bias.
struct Panel {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  DType dtype;  // that the factors are stored in
  MatrixReader a;
  MatrixReader b;
  Tensor bias;  // broadcasts to rows x columns, or is absent

  // Scales that are part of the factors cost up to this many further roundings.
  int64_t scalings = 0;
  // b as kernels may store it once it is scaled, if they may.
  MatrixReader stored_b;
  // Zeros in b may be padding, which kernels need not multiply.
  bool padded = false;
};

// Hands it to the sink, as the positions of the region that the sink has entered.
void expect_panel(const Panel& panel, const Call& call, const Contract& contract,
                  ReferenceSink& sink);

}  // namespace optest::matmul
