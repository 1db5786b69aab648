// Sums and products.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "optest/ops/reduce/reduce.h"

namespace optest::reduce {
namespace {

const bool kSum = add_reduction({
    .name = "sum",
    .dtypes = float_types() + integer_types(),
    .reference = [](Line& line) { return line.sum(); },
    .integer_reference = [](int64_t a, int64_t b, DType) { return wrapping_add(a, b); },
    .baseline = [](const PlainLine& line) { line.y[0] = plain_sum(line.x); },
    .of_nothing = 0,
    .combine = Op::kAdd,
    .kernel = [](LineTiles& lines) { return lines.fold(Op::kAdd); },
});

const bool kMean = add_reduction({
    .name = "mean",
    .reference =
        [](Line& line) {
          const auto [sum, slack] = line.sum();
          const auto count = static_cast<double>(line.size());
          return Estimate{sum / count, slack / count};
        },
    .baseline =
        [](const PlainLine& line) {
          line.y[0] = plain_sum(line.x) / static_cast<float>(line.x.size());
        },
    .combine = Op::kAdd,
    .kernel = [](LineTiles& lines) { return lines.fold(Op::kAdd) / lines.length(); },
});

Estimate product(Line& line) {
  // The exponent is kept apart, so that the order of the factors can't overflow a double.
  double fraction = 1;
  int64_t exponent = 0;
  double growth = 1;
  double decay = 1;
  line.for_each([&](int64_t, double x) {
    int shift = 0;
    fraction = std::frexp(fraction * x, &shift);
    exponent += shift;
    if (std::isfinite(x) && x != 0) (std::abs(x) > 1 ? growth : decay) *= std::abs(x);
  });
  const bool narrow = line.contract().accumulator == Accumulator::kFloat16;
  const double range = narrow ? 0x1p14 : 0x1p126;
  if (growth > range || decay < 1 / range) line.note_overflow();
  const double value =
      std::ldexp(fraction, static_cast<int>(std::clamp<int64_t>(exponent, -900, 900)));
  const bool truncates = line.contract().accumulator == Accumulator::kTruncatingFloat32;
  const double roundoff = SumNoise::roundoff(line.contract().accumulator) * (truncates ? 2 : 1);
  return {value, static_cast<double>(line.size()) * roundoff * std::abs(value)};
}

// So near that no order of them leaves the range, as the product would then not be judged.
Pattern factors_near_one(int64_t length) {
  const double most =
      std::min(1.1, std::exp(150 / static_cast<double>(std::max<int64_t>(length, 1))));
  return Pattern::log_uniform(1 / most, most);
}

const bool kProd = add_reduction({
    .name = "prod",
    .dtypes = float_types() + integer_types(),
    .data = factors_near_one,
    .reference = product,
    .integer_reference = [](int64_t a, int64_t b, DType) { return wrapping_mul(a, b); },
    .baseline =
        [](const PlainLine& line) {
          line.y[0] = std::accumulate(line.x.begin(), line.x.end(), 1.0F, std::multiplies<>());
        },
    .of_nothing = 1,
    .combine = Op::kMul,
    .kernel = [](LineTiles& lines) { return lines.fold(Op::kMul); },
    .probing = {.multiplies = true},
});

// Each prefix is a sum. The quick pass runs the serial order alongside, as most kernels use it.
LineResults prefix_sums(Line& line) {
  return [&line, running = RunningSum(line.contract().accumulator), squares = 0.0](
             int64_t first, std::span<double> values, std::span<double> slack) mutable {
    const SumNoise noise(line.contract());
    line.read(first, values);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (line.mode() == Line::Mode::kQuick) {
        running.add(values[i]);
        squares += values[i] * values[i];
        values[i] = running.exact();
        slack[i] = std::max(noise.quick(first + i + 1, squares, values[i]), running.slack());
      } else {
        const Estimate prefix = line.sum_of_first(first + i + 1);
        values[i] = prefix.value;
        slack[i] = prefix.slack;
      }
    }
  };
}

// Within a chunk, each step adds the lanes twice as far back (Hillis and Steele's scan).
void scan_kernel(LineTiles& lines) {
  const npu::Axis axis = lines.axis();
  const bool across = axis == npu::Axis::kColumns;
  std::optional<Value> carry;
  lines.store_each([&](const LineTiles::Chunk& chunk) {
    Value sums = chunk.x;
    const int64_t length = across ? sums.columns() : sums.rows();
    const Value position = positions_along(sums, axis);
    for (int64_t distance = 1; distance < length; distance *= 2) {
      const Value earlier = gather(sums, max(position - distance, 0), axis);
      sums = select(position >= distance, sums + earlier, sums);
    }
    if (carry) sums = sums + *carry;
    const Value last = constant(sums.lanes(), length - 1, DType::kInt32, across ? sums.rows() : 1,
                                across ? 1 : sums.columns());
    carry = gather(sums, last, axis);
    return sums;
  });
}

const bool kCumsum = add_line_map({
    .name = "cumsum",
    .attributes = {one_axis()},
    .reference = prefix_sums,
    .baseline =
        [](const PlainLine& line) {
          std::partial_sum(line.x.begin(), line.x.end(), line.y.begin());
        },
    .kernel = scan_kernel,
});

}  // namespace
}  // namespace optest::reduce
