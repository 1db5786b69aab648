#pragma once

#include "optest/ops/common/boxwise.h"

// Internal: for a reference by boxes, what standardises the elements of a window, taken together.
// formula.cc defines it, beside the moments that it shares with the norms.

namespace optest::reduce {

struct Standardiser {
  // Unless it is `centred`, the mean is 0, as in rms_norm.
  Standardiser(Evaluation& evaluation, const Tensor& window, bool centred);

  Noisy operator()(double x) const {
    return (mean.value == 0 && mean.noise == 0 ? x : x - mean) * scale;
  }

  Noisy mean;
  Noisy scale;
};

}  // namespace optest::reduce
