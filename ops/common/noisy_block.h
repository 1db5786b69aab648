#pragma once

#include <array>
#include <concepts>
#include <span>

#include "optest/accuracy/noisy.h"
#include "optest/base/simd.h"
#include "optest/op/reference.h"

// The rules of accuracy/noisy.h, applied to a block of elements at the host's vector width.

namespace optest {
namespace noisy {

#ifdef __x86_64__
template <class Loop>
[[gnu::flatten, gnu::target("avx512f,avx512dq,avx512vl")]] void run_avx512(const Loop& loop) {
  const Loop local = loop;
  local();
}
#endif

// `vectorised`, and AVX-512 too: unlike most loops, these are bound by arithmetic.
template <class Loop>
void run_widest(const Loop& loop) {
#ifdef __x86_64__
  if (vector_width() == VectorWidth::kAvx512) return run_avx512(loop);
#endif
  vectorised(loop);
}

// Internal: replaces each value with its exponential.
void exponentiate(std::span<double> values);

}  // namespace noisy

// Up to kBlockSize elements of an input.
class ExactBlock {
 public:
  // `load` is given room for the elements, and returns where they are: there, or in a cache.
  template <class Load>
  ExactBlock(size_t size, const Load& load) {
    values_ = load(std::span<double>(room_.data(), size));
  }
  ExactBlock(const ExactBlock&) = delete;
  ExactBlock& operator=(const ExactBlock&) = delete;

  size_t size() const { return values_.size(); }
  Noisy operator[](size_t i) const { return values_[i]; }

 private:
  alignas(64) std::array<double, kBlockSize> room_;
  std::span<const double> values_;
};

class NoisyBlock {
 public:
  explicit NoisyBlock(size_t size) : size_(size) {}

  size_t size() const { return size_; }
  std::span<const double> values() const { return {values_.data(), size_}; }
  void copy_to(std::span<double> values, std::span<double> noise) const {
    noisy::run_widest([this, values, noise] {
#pragma omp simd
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = values_[i];
        noise[i] = noise_[i];
      }
    });
  }
  Noisy operator[](size_t i) const { return {values_[i], noise_[i]}; }
  void set(size_t i, Noisy element) {
    values_[i] = element.value;
    noise_[i] = element.noise;
  }

 private:
  alignas(64) std::array<double, kBlockSize> values_;
  alignas(64) std::array<double, kBlockSize> noise_;
  size_t size_;
};

template <class T>
concept AnyBlock = std::same_as<T, ExactBlock> || std::same_as<T, NoisyBlock>;

// formula(Noisy...) for each element of blocks of one size, in one loop. The formula should
// capture by value.
template <class Formula, AnyBlock First, AnyBlock... Rest>
NoisyBlock each(const Formula& formula, const First& first, const Rest&... rest) {
  NoisyBlock result(first.size());
  noisy::run_widest([formula, size = first.size(), &result, &first, &rest...] {
#pragma omp simd
    for (size_t i = 0; i < size; ++i) result.set(i, formula(first[i], rest[i]...));
  });
  return result;
}

// The same in place: each element becomes formula(it, the others' elements...).
template <class Formula, AnyBlock... Others>
void update(NoisyBlock& block, const Formula& formula, const Others&... others) {
  noisy::run_widest([formula, size = block.size(), &block, &others...] {
#pragma omp simd
    for (size_t i = 0; i < size; ++i) block.set(i, formula(block[i], others[i]...));
  });
}

// Arithmetic's rules of these names, which a float32 call is spared.
inline void may_round(const Arithmetic& math, NoisyBlock& block) {
  if (math.storing_loses()) update(block, [math](Noisy a) { return math.may_round(a); });
}
inline void as_result(const Arithmetic& math, NoisyBlock& block) {
  if (math.storing_loses()) update(block, [math](Noisy a) { return math.as_result(a); });
}

// The values of exp(formula(Noisy...)), for Arithmetic::exp to finish. Calling the standard
// library's exp inside `each` is as right, but keeps the loop from vectorising.
template <class Formula, AnyBlock... Blocks>
void exp_values(std::span<double> values, const Formula& formula, const Blocks&... blocks) {
  noisy::run_widest([formula, values, &blocks...] {
#pragma omp simd
    for (size_t i = 0; i < values.size(); ++i) values[i] = formula(blocks[i]...).value;
  });
  noisy::exponentiate(values);
}

inline void add_terms(NoisyTerms& terms, const NoisyBlock& block) {
  noisy::run_widest([&terms, &block] {
    double sum = 0;
    double squares = 0;
    double noise = 0;
#pragma omp simd reduction(+ : sum, squares, noise) simdlen(8)
    for (size_t i = 0; i < block.size(); ++i) {
      sum += block[i].value;
      squares += block[i].value * block[i].value;
      noise += block[i].noise;
    }
    terms = {terms.count + std::ssize(block), terms.sum + sum, terms.squares + squares,
             terms.noise + noise};
  });
}

}  // namespace optest
