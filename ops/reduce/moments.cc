// var, and the norms that divide by a second moment.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "optest/ops/reduce/reduce.h"

namespace optest::reduce {
namespace {

using Chunk = LineTiles::Chunk;

// The mean, or zero for an uncentred moment, and the sum of squared distances from it.
struct Moments {
  Moments(Line& line, bool centred) {
    const auto count = static_cast<double>(line.size());
    const auto squared_from = [](double centre) {
      return [centre](std::span<double> x) {
        for (double& value : x) value = (value - centre) * (value - centre);
      };
    };
    double drift = 0;
    if (centred) {
      const Estimate sum = line.sum();
      const Line::Extremes found = line.extremes();
      drift = 4 * kRoundoff * std::max(std::abs(found.least), std::abs(found.greatest));
      mean = {sum.value / count, sum.slack / count + drift};
      if (line.mode() != Line::Mode::kQuick) line.sum(squared_from(0));  // to find an overflow
    }
    squares = line.sum(squared_from(mean.value));
    // An error in the mean enters to second order if it is the same for every element. A running
    // mean's differs for each, and enters to first order: noise in quadrature, drift in step.
    squares.slack += 4 * kRoundoff * squares.value + count * mean.slack * mean.slack +
                     2 * (mean.slack + drift * std::sqrt(count)) * std::sqrt(squares.value);
  }

  Estimate mean;
  Estimate squares;
};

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
          const Estimate squares = Moments(line, true).squares;
          const double divisor = degrees_of_freedom(line.size(), line.attributes());
          // 0 / 0 is NaN, and the least rounding error over 0 is infinite.
          if (divisor == 0 && squares.value <= squares.slack) line.note_overflow();
          return Estimate{squares.value / divisor, squares.slack / divisor};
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

LineResults normalised(Line& line, bool centred) {
  const Moments moments(line, centred);
  const auto count = static_cast<double>(line.size());
  const double variance = moments.squares.value / count + line.attributes().real("eps");
  // It may underflow to zero, and the scale then overflows.
  if (variance < 0x1p-126) line.note_overflow();
  const double scale = 1 / std::sqrt(variance);
  const double relative_slack = moments.squares.slack / count / variance / 2 + 8 * kRoundoff;
  const double underflow =
      line.mode() == Line::Mode::kFlushed ? SumNoise::flushing(1) : SumNoise::underflow(1);
  return [=, &line, mean = moments.mean](int64_t first, std::span<double> values,
                                         std::span<double> slack) {
    std::array<double, kBlockSize> weight;
    std::array<double, kBlockSize> bias;
    line.read(first, values);
    line.read_input(1, first, {weight.data(), values.size()}, 1);
    line.read_input(2, first, {bias.data(), values.size()}, 0);
    for (size_t i = 0; i < values.size(); ++i) {
      const double unit = (values[i] - mean.value) * scale;
      values[i] = unit * weight[i] + bias[i];
      slack[i] =
          std::abs(weight[i]) * (mean.slack * scale + std::abs(unit) * relative_slack + underflow) +
          2 * kRoundoff * std::abs(bias[i]);
    }
  };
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
      .reference = [centred](Line& line) { return normalised(line, centred); },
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
