// var, and the norms that divide by a second moment.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "optest/ops/reduce/formula.h"

namespace optest::reduce {
namespace {

using Chunk = LineTiles::Chunk;

struct PlainMoments {
  PlainMoments(std::span<const float> x, bool centred)
      : mean(centred ? plain_sum(x) / static_cast<float>(x.size()) : 0) {
    for (const float value : x) squares += (value - mean) * (value - mean);
  }

  float mean;
  float squares = 0;
};

Value sum_of_squares(LineTiles& lines, const LineTiles::Map& distance) {
  return lines.fold(Op::kAdd, [&](const Chunk& chunk) {
    const Value d = distance(chunk);
    return d * d;
  });
}

// As in NumPy, a correction that uses up every element divides by zero.
double degrees_of_freedom(int64_t count, const Attributes& attributes) {
  return std::max(static_cast<double>(count) - attributes.real("correction"), 0.0);
}

const bool kVar = add_reduction({
    .name = "var",
    .more_attributes = {{"correction", AttributeKind::kInt, "0"}},
    .reference =
        [](Line& line) {
          const Noisy squares = Moments(line).squares;
          const double divisor = degrees_of_freedom(line.size(), line.attributes());
          // 0 / 0 is NaN, and the least rounding error over 0 is infinite.
          if (divisor == 0 && squares.value <= squares.noise) line.note_overflow();
          return result(squares / divisor);
        },
    .baseline =
        [](const PlainLine& line) {
          const double divisor = degrees_of_freedom(std::ssize(line.x), line.call.attributes());
          line.y[0] = PlainMoments(line.x, true).squares / static_cast<float>(divisor);
        },
    .kernel =
        [](LineTiles& lines) {
          const Value mean = lines.fold(Op::kAdd) / lines.length();
          return sum_of_squares(lines, [&](const Chunk& chunk) { return chunk.x - mean; }) /
                 degrees_of_freedom(lines.length(), lines.attributes());
        },
    .probing = {.squares = true, .variants = {{{"correction", "1"}}, {{"correction", "2"}}}},
});

// Applies the weight and the bias. Kernels may store the value before either in 16 bits.
void apply_affine(const LineBlock& block, NoisyBlock& y) {
  const Arithmetic& math = block.line.math();
  const bool weighted = block.line.signature().has_input(1);
  const bool biased = block.line.signature().has_input(2);
  if (weighted) {
    may_round(math, y);
    update(y, [](Noisy unit, Noisy weight) { return unit * weight; }, block.along(1));
  }
  if (biased) {
    may_round(math, y);
    // A product that is stored as infinity stays so, whatever the bias would have taken off.
    const std::optional<double> got = block.line.disputed();
    const auto add = [infinite = got && std::isinf(*got)](Noisy product, Noisy bias) {
      const bool undone = infinite && product.value * bias.value < 0;
      return product + Noisy(bias.value, undone ? std::abs(bias.value) : 0);
    };
    update(y, add, block.along(2));
  }
  if (weighted || biased) as_result(math, y);
}

LineResults rms_norm(Line& line) {
  const Noisy squares = sum(
      line, [](const LineBlock& block) { return each([](Noisy x) { return x * x; }, block.x()); });
  return results(line, [scale = inverse_deviation(line, squares)](const LineBlock& block) {
    NoisyBlock y = each([scale](Noisy x) { return x * scale; }, block.x());
    apply_affine(block, y);
    return y;
  });
}

NoisyBlock standardised(const LineBlock& block, Noisy mean, Noisy scale) {
  NoisyBlock y = each([mean, scale](Noisy x) { return (x - mean) * scale; }, block.x());
  apply_affine(block, y);
  return y;
}

// The errors of a row's mean that would explain each result that has been disputed so far.
class CommonShift {
 public:
  // For a result that is off by `error`, of which `tolerance` needs no explaining, and which moves
  // by `slope` times the mean's error. If no shift explains it too, nothing changes.
  bool explains(double error, double tolerance, double slope) {
    const double reach = tolerance / std::abs(slope);
    const double least = std::max(least_, error / slope - reach);
    const double greatest = std::min(greatest_, error / slope + reach);
    if (least > greatest) return false;
    least_ = least;
    greatest_ = greatest;
    return true;
  }

 private:
  double least_ = -std::numeric_limits<double>::infinity();
  double greatest_ = std::numeric_limits<double>::infinity();
};

// A long row's mean may be off by far more than a wrong variance would show. But that error moves
// the whole row one way, so a float32 result gets it only where the row's other misses agree.
LineResults layer_norm(Line& line) {
  const Moments moments(line);
  const Noisy mean = moments.mean;
  const Noisy scale = inverse_deviation(line, moments.squares);
  // What differs between elements, as in x (scale weight) + (bias - mean scale weight).
  const double unshared = 3 * kRoundoff * std::abs(mean.value) + 12 * kRoundoff * moments.reach +
                          (line.mode() == Line::Mode::kFlushed ? SumNoise::flushing(1) : 0);
  if (line.signature().data_type() != DType::kFloat32 || !(unshared < mean.noise)) {
    return results(line, [=](const LineBlock& block) { return standardised(block, mean, scale); });
  }
  const Noisy centre(mean.value, unshared);
  if (line.mode() == Line::Mode::kQuick) {
    return results(line,
                   [=](const LineBlock& block) { return standardised(block, centre, scale); });
  }
  const Limit limit = limit_of(line.signature(), line.contract());
  return results(line, [=, shift = CommonShift()](const LineBlock& block) mutable {
    const NoisyBlock unshifted = standardised(block, centre, scale);
    const NoisyBlock shifted = standardised(block, mean, scale);
    const Noisy y = unshifted[0];
    const double error = block.line.disputed().value_or(y.value) - y.value;
    const double own = limit.ulps * ulp_at(y.value, format_of(limit.dtype)) + limit.absolute;
    const double weight = block.line.signature().has_input(1) ? block.along(1)[0].value : 1;
    // One that is wrong whatever the mean says nothing about it.
    const bool within =
        std::abs(error) <= own + limit.slack_factor * shifted[0].noise && weight != 0;
    const double tolerance = own + limit.slack_factor * y.noise;
    return !within || shift.explains(error, tolerance, scale.value * weight) ? shifted : unshifted;
  });
}

void plain_norm(const PlainLine& line, bool centred) {
  const PlainMoments moments(line.x, centred);
  const auto eps = static_cast<float>(line.call.attributes().real("eps"));
  const float scale = 1 / std::sqrt(moments.squares / static_cast<float>(line.x.size()) + eps);
  std::vector<float> weight(line.x.size(), 1);
  std::vector<float> bias(line.x.size(), 0);
  if (line.call.signature.has_input(1)) line.call.inputs[1].read(0, weight);
  if (line.call.signature.has_input(2)) line.call.inputs[2].read(0, bias);
  for (size_t i = 0; i < line.x.size(); ++i) {
    line.y[i] = (line.x[i] - moments.mean) * scale * weight[i] + bias[i];
  }
}

void norm_kernel(LineTiles& lines, bool centred) {
  std::optional<Value> mean;
  if (centred) mean = lines.fold(Op::kAdd) / lines.length();
  const auto distance = [&](const Chunk& chunk) { return mean ? chunk.x - *mean : chunk.x; };
  Value scale = sum_of_squares(lines, distance) / lines.length();
  scale = 1 / sqrt(scale + lines.attributes().real("eps"));
  lines.store_each([&](const Chunk& chunk) {
    Value y = distance(chunk) * scale;
    if (const std::optional<Value> weight = lines.input(1, chunk)) y = y * *weight;
    if (const std::optional<Value> bias = lines.input(2, chunk)) y = y + *bias;
    return y;
  });
}

bool add_norm(const char* name, std::vector<Parameter> inputs, bool centred) {
  return add_line_map({
      .name = name,
      .inputs = std::move(inputs),
      .attributes = {{"eps", AttributeKind::kFloat, "1e-5"}},
      .reference = centred ? layer_norm : rms_norm,
      .baseline = [centred](const PlainLine& line) { plain_norm(line, centred); },
      .kernel = [centred](LineTiles& lines) { norm_kernel(lines, centred); },
      .probing = {.squares = true, .variants = {{{"eps", "0.1"}}, {{"eps", "1e-12"}}}},
  });
}

const Parameter kWeight{.name = "weight", .optional = true};
const bool kLayerNorm =
    add_norm("layer_norm", {{"x"}, kWeight, {.name = "bias", .optional = true}}, true);
const bool kRmsNorm = add_norm("rms_norm", {{"x"}, kWeight}, false);

}  // namespace
}  // namespace optest::reduce
