// Internal. A source file defines HWY_TARGET_INCLUDE as its own path and then includes this, and
// Highway compiles it once for AVX-512, AVX2 and the baseline. There is no include guard, as each
// of those passes comes through here.

#ifndef HWY_DISABLED_TARGETS
// The bits below HWY_AVX3 are its later variants, of which each release of Highway has more.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#endif
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "optest/base/simd.h"

// The version of a function for vector_width(). Highway's own dispatch would need its library,
// which spends a quarter of our start-up on calibrating a timer.
#define OPTEST_AT_WIDTH(name)                                                     \
  ::optest::internal::at_width(&HWY_STATIC_DISPATCH(name), HWY_CHOOSE_AVX2(name), \
                               HWY_CHOOSE_AVX3(name))
