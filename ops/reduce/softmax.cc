// softmax, log_softmax and logsumexp, which share a denominator.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "optest/base/simd.h"
#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/reduce/reduce.h"

namespace optest::reduce {
namespace {

using Chunk = LineTiles::Chunk;

void subtract(std::span<double> values, double amount) {
  vectorised([values, amount] {
    for (double& value : values) value -= amount;
  });
}

// The sum of exp(x - max).
struct Denominator {
  explicit Denominator(Line& line) {
    const Line::Extremes found = line.extremes();
    max = found.has_nan ? std::numeric_limits<double>::quiet_NaN() : found.greatest;
    const Estimate total = line.sum([this](std::span<double> x) {
      subtract(x, max);
      wide::exp(x, x);
    });
    sum = total.value;
    log = std::log(sum);
    relative_slack = total.slack / sum + 16 * kRoundoff;
  }

  // For a result that is computed from max and the logarithm.
  double logarithmic_slack(double result) const {
    return relative_slack + 4 * kRoundoff * (std::abs(max) + std::abs(log) + std::abs(result));
  }

  double max;
  double sum;
  double log;
  double relative_slack;
};

struct PlainDenominator {
  explicit PlainDenominator(std::span<const float> x) : max(std::ranges::max(x)) {
    for (const float value : x) sum += std::exp(value - max);
  }

  float max;
  float sum = 0;
};

Value sum_of_exponentials(LineTiles& lines, const Value& shift) {
  return lines.fold(Op::kAdd, [&](const Chunk& chunk) { return exp(chunk.x - shift); });
}

// Libraries store 16-bit exponentials before they divide, and so round twice.
constexpr Rule kSoftmaxRule = Rule::rounded_once(2);

const bool kSoftmax = add_line_map({
    .name = "softmax",
    .attributes = {one_axis()},
    .rule = kSoftmaxRule,
    .reference = [](Line& line) -> LineResults {
      return [&line, d = Denominator(line)](int64_t first, wide::Out values, wide::Out slack) {
        line.read(first, slack);
        subtract(slack, d.max);
        wide::exp(slack, values);
        vectorised([values, slack, scale = 1 / d.sum, relative = d.relative_slack] {
          for (size_t i = 0; i < values.size(); ++i) {
            values[i] *= scale;
            slack[i] = values[i] * (relative - 4 * kRoundoff * slack[i]) + SumNoise::underflow(2);
          }
        });
      };
    },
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
    .reference = [](Line& line) -> LineResults {
      return [&line, d = Denominator(line)](int64_t first, wide::Out values, wide::Out slack) {
        line.read(first, values);
        for (size_t i = 0; i < values.size(); ++i) {
          values[i] = values[i] - d.max - d.log;
          slack[i] = d.logarithmic_slack(values[i]);
        }
      };
    },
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

// An infinite max is the result, though subtracting it gives NaN.
const bool kLogSumExp = add_reduction({
    .name = "logsumexp",
    .reference =
        [](Line& line) {
          const Denominator d(line);
          if (std::isinf(d.max)) return Estimate{d.max};
          return Estimate{d.max + d.log, d.logarithmic_slack(d.max + d.log)};
        },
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
