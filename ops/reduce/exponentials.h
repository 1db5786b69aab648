#pragma once

#include <cmath>
#include <vector>

#include "optest/ops/common/boxwise.h"
#include "optest/ops/reduce/line_tiles.h"

// Internal: the parts of a softmax, for operators that fuse one.

namespace optest::reduce {

// exp(x - top) for each of a row of logits, and their sum.
struct Exponentials {
  Exponentials(Evaluation& evaluation, const std::vector<double>& logits) {
    for (const double x : logits) top = std::isnan(x) ? x : std::max(top, x);
    Evaluation::Sum sum(evaluation);
    for (const double x : logits) sum.add(powers.emplace_back(evaluation.math.exp(Noisy(x) - top)));
    total = sum.total();
  }

  double top = -HUGE_VAL;  // NaN, if the row holds one
  std::vector<Noisy> powers;
  Noisy total;
};

inline Value sum_of_exponentials(LineTiles& lines, const Value& top) {
  return lines.fold(Op::kAdd, [&](const LineTiles::Chunk& chunk) { return exp(chunk.x - top); });
}

}  // namespace optest::reduce
