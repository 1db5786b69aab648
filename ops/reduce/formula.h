#pragma once

#include <concepts>
#include <functional>

#include "optest/ops/common/noisy_block.h"
#include "optest/ops/reduce/reduce.h"

// References along a line that are written as formulas on Noisy, and so need no limit of their own.

namespace optest::reduce {

// Up to kBlockSize consecutive elements of a line.
struct LineBlock {
  const Line& line;
  int64_t first;
  size_t size;

  ExactBlock x() const;
  // The same places of an input that has the shape of one line, such as a weight.
  ExactBlock along(size_t input) const;
  // The same places of an input that has x's shape, such as a residual.
  ExactBlock beside(size_t input) const;
  // Costly values, which compute(room) gives, and which a second pass over the line need not
  // compute again. A line has room for one such series.
  template <class Compute>
  ExactBlock remembered(const Compute& compute) const {
    return {size,
            [&](std::span<double> room) { return line.memo_at(first, room, std::cref(compute)); }};
  }
};
using Formula = std::function<NoisyBlock(const LineBlock&)>;

// NaN, if the line holds one.
double max(const Line& line);
// The sum of a formula's terms over the line. It notes where some order of them overflows.
Noisy sum(Line& line, const Formula& terms);

struct Moments {
  explicit Moments(Line& line);

  Noisy mean;
  Noisy squares;  // the sum of the squared distances from the mean
  double reach;   // the greatest distance
};

// 1 / sqrt(squares / the line's length + eps), for the operator's attribute `eps`.
Noisy inverse_deviation(Line& line, Noisy squares);

// What a LineMap's and a Reduction's references return.
template <std::convertible_to<Formula> Function>
LineResults results(const Line& line, Function formula) {
  return
      [&line, formula](int64_t first, std::span<double> values, std::span<double> slack) mutable {
        const NoisyBlock block = formula(LineBlock{line, first, values.size()});
        block.copy_to(values, slack);
      };
}
inline Estimate result(Noisy total) { return {total.value, total.noise}; }

}  // namespace optest::reduce
