#include "optest/ops/common/noisy_block.h"

#include "optest/ops/common/wide_math.h"

namespace optest::noisy {

void exponentiate(std::span<double> values) { wide::exp(values, values); }

}  // namespace optest::noisy
