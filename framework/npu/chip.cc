#include "optest/npu/chip.h"

#include <algorithm>

namespace optest::npu {

double Chip::peak_operations_per_cycle(Unit unit, DType dtype) const {
  if (unit == Unit::kCube) {
    const int64_t products = kFractalRows * kFractalRows * (kBlockBytes / size_of(dtype));
    return static_cast<double>(2 * products * cube_cores) /
           static_cast<double>(fractal_cycles(dtype));
  }
  // Types without vector arithmetic are computed in 32 bits.
  const int64_t lanes = kRepeatBytes / (has(Op::kAdd, dtype) ? size_of(dtype) : 4);
  return static_cast<double>(lanes * vector_cores) /
         static_cast<double>(std::max<int64_t>(cost(Op::kAdd).per_repeat, 1));
}

}  // namespace optest::npu
