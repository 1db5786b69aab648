#pragma once

#include <cstdint>
#include <type_traits>

namespace optest {

// One portable binary picks its vector width when it runs. Loops that the compiler can vectorise
// go through `vectorised`; hand-written ones use Highway, and OPTEST_AT_WIDTH.
enum class VectorWidth : uint8_t { kBaseline, kAvx2, kAvx512 };

VectorWidth vector_width();

// Keeps to `widest` even where the host has more. Tests use it to compare the widths.
void limit_vector_width(VectorWidth widest);

namespace internal {

template <class Loop>
[[gnu::flatten, gnu::noinline]] void run_baseline(const Loop& loop) {
  const Loop local = loop;  // Captures on the stack can't alias what the loop stores.
  local();
}

#ifdef __x86_64__
template <class Loop>
[[gnu::flatten, gnu::target("avx2,fma,f16c,bmi,bmi2")]] void run_avx2(const Loop& loop) {
  const Loop local = loop;
  local();
}
#endif

// The wider two are null where they were not compiled.
template <class Function>
Function* at_width(Function* baseline, std::type_identity_t<Function*> avx2,
                   std::type_identity_t<Function*> avx512) {
  const VectorWidth width = vector_width();
  if (width == VectorWidth::kAvx512 && avx512 != nullptr) return avx512;
  return width != VectorWidth::kBaseline && avx2 != nullptr ? avx2 : baseline;
}

}  // namespace internal

// Runs `loop`, compiled for the host's vector instructions. It should capture by value.
template <class Loop>
void vectorised(const Loop& loop) {
#ifdef __x86_64__
  if (vector_width() != VectorWidth::kBaseline) {
    internal::run_avx2(loop);
    return;
  }
#endif
  internal::run_baseline(loop);
}

}  // namespace optest
