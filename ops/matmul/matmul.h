#pragma once

#include "optest/op/operator.h"

// The parts of matmul, which matmul.cc registers.

namespace optest::matmul {

// The sizes of a legal call: [batch..., m, k] times [batch..., k, n].
struct Problem {
  // Throws Refusal if the shapes don't agree.
  explicit Problem(const Signature& signature);
  // For another operator's product.
  Problem(Dims batch_shape, int64_t rows, int64_t depth, int64_t columns)
      : batch(std::move(batch_shape)),
        m(rows),
        k(depth),
        n(columns),
        transpose_a(false),
        transpose_b(false) {}

  Dims batch;
  int64_t m;
  int64_t k;
  int64_t n;
  bool transpose_a;
  bool transpose_b;
};

// Each input read and each output written once, and `depth` products for each output.
Work cube_work(const Signature& signature, int64_t depth);

Reference reference(const Call& call, const Contract& contract);
void baseline(const Call& call, const Tensor& output);
void add_probes(Probes& probes);
void kernel(const Launch& launch);

}  // namespace optest::matmul
