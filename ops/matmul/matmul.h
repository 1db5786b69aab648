#pragma once

#include "optest/op/operator.h"

// The parts of matmul, which matmul.cc registers.

namespace optest::matmul {

// The sizes of a legal call: [batch..., m, k] times [batch..., k, n].
struct Problem {
  // Throws Refusal if the shapes don't agree.
  explicit Problem(const Signature& signature);

  Dims batch;
  int64_t m;
  int64_t k;
  int64_t n;
  bool transpose_a;
  bool transpose_b;
};

Reference reference(const Call& call, const Contract& contract);
void baseline(const Call& call, const Tensor& output);
void add_probes(Probes& probes);
void kernel(const Launch& launch);

}  // namespace optest::matmul
