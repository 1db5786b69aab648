#include "optest/ops/common/wide_math.h"

#include <sleef.h>

#include <algorithm>
#include <cstring>

#include "optest/base/simd.h"

namespace optest::wide {
namespace {

template <size_t Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(double))]] = double;
};
using Two = VectorOf<2>::Type;

// A macro, as each width's loop must be compiled for its own instruction set.
#define OPTEST_VECTOR_LOOP(Vector)                                     \
  constexpr size_t kLanes = sizeof(Vector) / sizeof(double);           \
  size_t i = 0;                                                        \
  for (Vector v; i + kLanes <= x.size(); i += kLanes) {                \
    std::memcpy(&v, &x[i], sizeof v);                                  \
    v = Function(v);                                                   \
    std::memcpy(&y[i], &v, sizeof v);                                  \
  }                                                                    \
  if (const size_t tail = (x.size() - i) * sizeof(double); tail > 0) { \
    Vector v{};                                                        \
    std::memcpy(&v, &x[i], tail);                                      \
    v = Function(v);                                                   \
    std::memcpy(&y[i], &v, tail);                                      \
  }

template <auto Function>
void by_two(In x, Out y) {
  OPTEST_VECTOR_LOOP(Two)
}

#ifdef __x86_64__
using Four = VectorOf<4>::Type;
using Eight = VectorOf<8>::Type;

template <auto Function>
[[gnu::target("avx2")]] void by_four(In x, Out y) {
  OPTEST_VECTOR_LOOP(Four)
}

template <auto Function>
[[gnu::target("avx512f")]] void by_eight(In x, Out y) {
  OPTEST_VECTOR_LOOP(Eight)
}
#endif

}  // namespace

// sleef.h declares the wider functions only when the whole file is compiled for them.
#ifdef __x86_64__
#define OPTEST_WIDE_AS(function, name, bound)                                           \
  extern "C" [[gnu::target("avx2")]] Four Sleef_##name##d4_##bound##avx2(Four);         \
  extern "C" [[gnu::target("avx512f")]] Eight Sleef_##name##d8_##bound##avx512f(Eight); \
  void function(In x, Out y) {                                                          \
    switch (vector_width()) {                                                           \
      case VectorWidth::kAvx512:                                                        \
        return by_eight<Sleef_##name##d8_##bound##avx512f>(x, y);                       \
      case VectorWidth::kAvx2:                                                          \
        return by_four<Sleef_##name##d4_##bound##avx2>(x, y);                           \
      case VectorWidth::kBaseline:                                                      \
        return by_two<Sleef_##name##d2_##bound##sse2>(x, y);                            \
    }                                                                                   \
  }
#else
#define OPTEST_WIDE_AS(function, name, bound) \
  void function(In x, Out y) { by_two<Sleef_##name##d2_##bound>(x, y); }
#endif

#define OPTEST_WIDE(name, bound) OPTEST_WIDE_AS(name, name, bound)

OPTEST_WIDE(exp2, u10)
OPTEST_WIDE(expm1, u10)
OPTEST_WIDE(log, u10)
OPTEST_WIDE(log2, u10)
OPTEST_WIDE(log10, u10)
OPTEST_WIDE(log1p, u10)
OPTEST_WIDE(sin, u10)
OPTEST_WIDE(cos, u10)
OPTEST_WIDE(tan, u10)
OPTEST_WIDE(sinh, u10)
OPTEST_WIDE(cosh, u10)
OPTEST_WIDE(asin, u10)
OPTEST_WIDE(acos, u10)
OPTEST_WIDE(atan, u10)
OPTEST_WIDE(asinh, u10)
OPTEST_WIDE(acosh, u10)
OPTEST_WIDE(atanh, u10)
OPTEST_WIDE(cbrt, u10)
OPTEST_WIDE(tanh, u10)
OPTEST_WIDE(erf, u10)
OPTEST_WIDE(erfc, u15)
OPTEST_WIDE_AS(careful_lgamma, lgamma, u10)

}  // namespace optest::wide
