#pragma once

#include <vector>

#include "optest/op/operator.h"

// The calls that `check` tries on an operator of the reduce family.

namespace optest::reduce {

struct Probing {
  bool multiplies = false;               // so a line's values must stay near 1
  bool squares = false;                  // so the ends of the range would overflow
  std::vector<AttributeTexts> variants;  // of its attributes, besides axis and keepdims
  int64_t inputs_like_x = 1;  // the first inputs, which have x's shape; the rest have a line's
};

void probe_lines(Probes& probes, const Probing& probing);

}  // namespace optest::reduce
