// Sums and products.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "optest/op/registry.h"
#include "optest/ops/reduce/evaluate.h"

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

// A product, factor by factor. The exponent is kept apart, so that their order can't overflow a
// double.
class RunningProduct {
 public:
  void multiply(double x) {
    int shift = 0;
    fraction_ = std::frexp(fraction_ * x, &shift);
    exponent_ += shift;
    ++count_;
    if (std::isfinite(x) && x != 0) (std::abs(x) > 1 ? growth_ : decay_) *= std::abs(x);
  }

  int64_t count() const { return count_; }

  Estimate estimate(Line& line) const {
    const Accumulator accumulator = line.contract().accumulator;
    const double range = accumulator == Accumulator::kFloat16 ? 0x1p14 : 0x1p126;
    if (growth_ > range || decay_ < 1 / range) line.note_overflow();
    const double value =
        std::ldexp(fraction_, static_cast<int>(std::clamp<int64_t>(exponent_, -900, 900)));
    const double roundoff =
        SumNoise::roundoff(accumulator) * (accumulator == Accumulator::kTruncatingFloat32 ? 2 : 1);
    return {value, static_cast<double>(count_) * roundoff * std::abs(value)};
  }

 private:
  double fraction_ = 1;
  int64_t exponent_ = 0;
  int64_t count_ = 0;
  double growth_ = 1;
  double decay_ = 1;
};

Estimate product(Line& line) {
  RunningProduct running;
  line.for_each([&](int64_t, double x) { running.multiply(x); });
  return running.estimate(line);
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

// Within a chunk, each step takes in the lanes twice as far back (Hillis and Steele's scan).
void scan_kernel(Op op, LineTiles& lines) {
  const npu::Axis axis = lines.axis();
  const bool across = axis == npu::Axis::kColumns;
  std::optional<Value> carry;
  lines.store_each([&](const LineTiles::Chunk& chunk) {
    Value sums = chunk.x;
    const int64_t length = across ? sums.columns() : sums.rows();
    const Value position = positions_along(sums, axis);
    for (int64_t distance = 1; distance < length; distance *= 2) {
      const Value earlier = gather(sums, max(position - distance, 0), axis);
      sums = select(position >= distance, apply(op, {sums, earlier}), sums);
    }
    if (carry) sums = apply(op, {sums, *carry});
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
    .kernel = [](LineTiles& lines) { scan_kernel(Op::kAdd, lines); },
});

LineResults prefix_products(Line& line) {
  return [&line, running = RunningProduct()](int64_t first, std::span<double> values,
                                             std::span<double> slack) mutable {
    // A second look asks for single elements, in any order.
    if (running.count() > first) running = {};
    for (double x = 0; running.count() < first; running.multiply(x)) {
      line.read(running.count(), {&x, 1});
    }
    line.read(first, values);
    for (size_t i = 0; i < values.size(); ++i) {
      running.multiply(values[i]);
      const Estimate prefix = running.estimate(line);
      values[i] = prefix.value;
      slack[i] = prefix.slack;
    }
  };
}

bool add_cumprod() {
  Operator op = operator_of({
      .name = "cumprod",
      .attributes = {one_axis()},
      .reference = prefix_products,
      .baseline =
          [](const PlainLine& line) {
            std::partial_sum(line.x.begin(), line.x.end(), line.y.begin(), std::multiplies<>());
          },
      .kernel = [](LineTiles& lines) { scan_kernel(Op::kMul, lines); },
      .probing = {.multiplies = true},
  });
  op.usual_data = [](const Signature& signature, size_t) {
    return factors_near_one(
        element_count(select(signature.input(0).shape, reduced_axes(signature))));
  };
  return register_built_in(std::move(op));
}

const bool kCumprod = add_cumprod();

}  // namespace
}  // namespace optest::reduce
