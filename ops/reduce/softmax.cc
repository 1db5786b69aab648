// softmax, log_softmax and logsumexp, which share a denominator.

#include <algorithm>
#include <cmath>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/reduce/exponentials.h"
#include "optest/ops/reduce/formula.h"

namespace optest::reduce {
namespace {

using Chunk = LineTiles::Chunk;

// then(exp(x - top)) for each element. `twice` says that the line is passed over again.
template <class Then>
NoisyBlock with_power(const LineBlock& block, double top, bool twice, Then then) {
  const auto argument = [top](Noisy x) { return x - top; };
  const ExactBlock elements = block.x();
  const auto compute = [&](std::span<double> room) {
    exp_values(room, argument, elements);
    return room;
  };
  const ExactBlock powers = twice ? block.remembered(compute) : ExactBlock(block.size, compute);
  const auto formula = [=, math = block.line.math()](Noisy x, Noisy power) {
    return then(math.exp(argument(x), power.value));
  };
  return each(formula, elements, powers);
}

Noisy denominator(Line& line, double top, bool twice) {
  return sum(line, [top, twice](const LineBlock& block) {
    return with_power(block, top, twice, [](Noisy power) { return power; });
  });
}

LineResults softmax(Line& line) {
  const double top = max(line);
  const Noisy scale = line.math().reciprocal(denominator(line, top, true));
  return results(line, [top, scale](const LineBlock& block) {
    return with_power(block, top, true, [scale](Noisy power) { return power * scale; });
  });
}

// Kernels may compute x - (max + log(sum)), which rounds the logarithm at the max's size.
Noisy log_denominator(Line& line, double top) {
  return through_offset(line.math().log(denominator(line, top, false)), top);
}

LineResults log_softmax(Line& line) {
  const double top = max(line);
  return results(line, [top, logarithm = log_denominator(line, top)](const LineBlock& block) {
    return each([top, logarithm](Noisy x) { return x - top - logarithm; }, block.x());
  });
}

// An infinite max is the result, though subtracting it gives NaN.
Estimate logsumexp(Line& line) {
  const double top = max(line);
  return result(std::isinf(top) ? top : top + log_denominator(line, top));
}

struct PlainDenominator {
  explicit PlainDenominator(std::span<const float> x) : max(std::ranges::max(x)) {
    for (const float value : x) sum += std::exp(value - max);
  }

  float max;
  float sum = 0;
};

// Libraries store 16-bit exponentials before they divide, and so round twice.
constexpr Rule kSoftmaxRule = Rule::rounded_once(2);

const bool kSoftmax = add_line_map({
    .name = "softmax",
    .attributes = {one_axis()},
    .rule = kSoftmaxRule,
    .reference = softmax,
    .baseline =
        [](const PlainLine& line) {
          const PlainDenominator d(line.x);
          for (size_t i = 0; i < line.x.size(); ++i) {
            line.y[i] = std::exp(line.x[i] - d.max) / d.sum;
          }
        },
    .kernel =
        [](LineTiles& lines) {
          const Value top = lines.fold(Op::kMax);
          const Value scale = 1 / sum_of_exponentials(lines, top);
          lines.store_each([&](const Chunk& chunk) { return exp(chunk.x - top) * scale; });
        },
});

const bool kLogSoftmax = add_line_map({
    .name = "log_softmax",
    .attributes = {one_axis()},
    .rule = kSoftmaxRule,
    .reference = log_softmax,
    .baseline =
        [](const PlainLine& line) {
          const PlainDenominator d(line.x);
          for (size_t i = 0; i < line.x.size(); ++i) {
            line.y[i] = line.x[i] - d.max - std::log(d.sum);
          }
        },
    .kernel =
        [](LineTiles& lines) {
          const Value top = lines.fold(Op::kMax);
          const Value logarithm = ln(sum_of_exponentials(lines, top));
          lines.store_each([&](const Chunk& chunk) { return chunk.x - top - logarithm; });
        },
});

const bool kLogSumExp = add_reduction({
    .name = "logsumexp",
    .reference = logsumexp,
    .baseline =
        [](const PlainLine& line) {
          const PlainDenominator d(line.x);
          line.y[0] = std::isinf(d.max) ? d.max : d.max + std::log(d.sum);
        },
    .kernel =
        [](LineTiles& lines) {
          const Value top = lines.fold(Op::kMax);
          const Value result = top + ln(sum_of_exponentials(lines, top));
          return select(equal(abs(top), vector_math::kInfinity), top, result);
        },
});

}  // namespace
}  // namespace optest::reduce
