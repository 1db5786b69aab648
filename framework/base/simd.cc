#include "optest/base/simd.h"

#include <algorithm>

namespace optest {
namespace {

// Each width needs all the instructions that Highway compiles it with.
VectorWidth widest_on_host() {
#ifdef __x86_64__
  __builtin_cpu_init();
  // Every processor with these also has F16C, which not every compiler can ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) {
    return VectorWidth::kBaseline;
  }
  const bool wider = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                     __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return wider ? VectorWidth::kAvx512 : VectorWidth::kAvx2;
#else
  return VectorWidth::kBaseline;
#endif
}

VectorWidth& current() {
  static VectorWidth width = widest_on_host();
  return width;
}

}  // namespace

VectorWidth vector_width() { return current(); }

void limit_vector_width(VectorWidth widest) { current() = std::min(widest, widest_on_host()); }

}  // namespace optest
