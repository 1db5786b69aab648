#include "optest/ops/reduce/formula.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optest/ops/reduce/standardiser.h"

namespace optest::reduce {
namespace {

template <class Visitor>
void for_each_block(const Line& line, int64_t first, int64_t end, Visitor visit) {
  for (; first < end; first += kBlockSize) {
    visit(LineBlock{line, first, static_cast<size_t>(std::min(kBlockSize, end - first))});
  }
}

// The greatest sum of the first few distances from the mean: about sqrt(K) deviations for K
// elements in no order, and 0.43 K for evenly rising ones.
double trend(const Line& line, double mean) {
  double partial = 0;
  double greatest = 0;
  line.for_each([&](int64_t, double x) {
    partial += x - mean;
    greatest = std::max(greatest, std::abs(partial));
  });
  return greatest;
}

Formula squared_distance(double centre) {
  return [centre](const LineBlock& block) {
    return each([centre](Noisy x) { return (x - centre) * (x - centre); }, block.x());
  };
}

}  // namespace

ExactBlock LineBlock::x() const {
  return {size, [this](std::span<double> room) { return line.block_at(first, room); }};
}

ExactBlock LineBlock::along(size_t input) const {
  return {size,
          [this, input](std::span<double> room) { return line.input_at(input, first, room); }};
}

ExactBlock LineBlock::beside(size_t input) const {
  return {size, [this, input](std::span<double> room) {
            line.read_input(input, line.start() + first, room, 0);
            return room;
          }};
}

double max(const Line& line) {
  const Line::Extremes found = line.extremes();
  return found.has_nan ? std::numeric_limits<double>::quiet_NaN() : found.greatest;
}

Noisy sum(Line& line, const Formula& terms) {
  NoisyTerms totals;
  for_each_block(line, 0, line.size(),
                 [&](const LineBlock& block) { add_terms(totals, terms(block)); });
  if (line.mode() == Line::Mode::kQuick) return line.math().sum(totals);

  const auto read = [&](int64_t first, std::span<double> values) {
    for_each_block(line, first, first + std::ssize(values), [&](const LineBlock& block) {
      std::ranges::copy(terms(block).values(), values.begin() + (block.first - first));
    });
  };
  return Arithmetic::sum(totals, line.thorough_slack(line.size(), read));
}

// A rule of its own, as every distance shares the mean's error, and most of that cancels.
Moments::Moments(Line& line) {
  const auto count = static_cast<double>(line.size());
  const bool quick = line.mode() == Line::Mode::kQuick;
  const Estimate total = line.sum();
  const Line::Extremes found = line.extremes();
  // A running mean (Welford's) is rounded at the elements' size, and not at the sum's.
  const double drift = 4 * kRoundoff * std::max(std::abs(found.least), std::abs(found.greatest));
  mean = {total.value / count, total.slack / count + drift};
  reach = std::max(found.greatest - mean.value, mean.value - found.least);
  if (!quick) sum(line, squared_distance(0));  // to find an overflow
  squares = sum(line, squared_distance(mean.value));

  // An error that is the same for every element enters to second order. A running mean's is a
  // random walk, which enters to first order: in quadrature, and in step with any trend.
  const double root = std::sqrt(squares.value);
  const double in_step =
      quick ? 0 : std::min(2.5 * trend(line, mean.value), std::sqrt(count) * root);
  const double running = 1.6 * mean.noise * root + 2 * drift * in_step;
  squares.noise = std::hypot(squares.noise, running) + count * mean.noise * mean.noise;
}

Noisy inverse_deviation(Line& line, Noisy squares) {
  const Noisy variance = mean(squares, line.size()) + as_float32(line.attributes().real("eps"));
  // It may underflow to zero, and the result then overflows.
  if (variance.value < 0x1p-126) line.note_overflow();
  return line.math().rsqrt(variance);
}

Standardiser::Standardiser(Evaluation& evaluation, const Tensor& window, bool centred) {
  Line line(evaluation.call, evaluation.contract, window, window.size(),
            static_cast<Line::Mode>(evaluation.mode));
  line.move_to(0);
  if (centred) {
    const Moments moments(line);
    mean = moments.mean;
    scale = inverse_deviation(line, moments.squares);
  } else {
    scale = inverse_deviation(line, sum(line, squared_distance(0)));
  }
  if (line.may_overflow()) evaluation.leave_unjudged();
}

}  // namespace optest::reduce
