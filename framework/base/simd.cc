#include "optest/base/simd.h"

#include <hwy/targets.h>

namespace optest {
namespace {

VectorWidth detect() {
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) return VectorWidth::kAvx512;
  return (targets & HWY_AVX2) != 0 ? VectorWidth::kAvx2 : VectorWidth::kBaseline;
}

VectorWidth& current() {
  static VectorWidth width = detect();
  return width;
}

}  // namespace

VectorWidth vector_width() { return current(); }

void limit_vector_width(VectorWidth widest) {
  int64_t disabled = 0;
  if (widest < VectorWidth::kAvx512) disabled |= HWY_AVX3 | HWY_AVX3_DL;
  if (widest < VectorWidth::kAvx2) disabled |= HWY_AVX2;
  hwy::DisableTargets(disabled);
  current() = detect();
}

}  // namespace optest
