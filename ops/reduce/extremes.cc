// The greatest and least elements, and where they are.

#include <cmath>
#include <limits>

#include "optest/ops/reduce/reduce.h"
#include "optest/tensor/convert.h"

namespace optest::reduce {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Passes over NaN.
double extreme_of(const Line::Extremes& found, Op op) {
  return op == Op::kMax ? found.greatest : found.least;
}

bool add_extreme(const char* name, Op op) {
  return add_reduction({
      .name = name,
      .dtypes = float_types() + integer_types(),
      .rule = Rule::exact(),
      .reference =
          [op](Line& line) {
            const Line::Extremes found = line.extremes();
            return Estimate{found.has_nan ? kNan : extreme_of(found, op)};
          },
      .integer_reference =
          [op](int64_t a, int64_t b, DType dtype) {
            return integer_less(dtype, a, b) == (op == Op::kMax) ? b : a;
          },
      .alternatives = [op](Line& line, double) -> Alternatives {
        if (!line.contract().max_ignores_nan) return {};
        return {{.value = extreme_of(line.extremes(), op)}};
      },
      .combine = op,
      .kernel = [op](LineTiles& lines) { return lines.fold(op); },
  });
}

const bool kAmax = add_extreme("amax", Op::kMax);
const bool kAmin = add_extreme("amin", Op::kMin);

// The position of `target` that the contract's rule for ties names. Any tie means `preferred`,
// if that is one.
double position_of(const Line& line, double target, double preferred) {
  const Ties ties = line.contract().ties;
  double found = -1;
  line.for_each([&](int64_t index, double x) {
    const auto position = static_cast<double>(index);
    const bool matches = x == target || (std::isnan(x) && std::isnan(target));
    const bool wins =
        found < 0 || ties == Ties::kLast || (ties == Ties::kAny && position == preferred);
    if (matches && wins) found = position;
  });
  return found;
}

Value first_position_kernel(LineTiles& lines, Op op) {
  const Value target = lines.fold(op);
  std::vector<Value> best;  // of one, from the first chunk on
  lines.for_each_chunk([&](const LineTiles::Chunk& chunk) {
    const Value matches = equal(chunk.x, target) | is_nan(chunk.x);
    const Value local = fold(
        Op::kMin, select(matches, positions_along(chunk.x, lines.axis()), INT32_MAX), lines.axis());
    const Value position =
        select(local < INT32_MAX, convert(local, DType::kInt64) + chunk.first, INT64_MAX);
    best = {best.empty() ? position : min(best.front(), position)};
  });
  return best.at(0);
}

bool add_position(const char* name, Op op) {
  return add_reduction({
      .name = name,
      .more_attributes = {{"index_dtype", AttributeKind::kDType, "int64"}},
      .gives_index = true,
      .rule = Rule::exact(),
      .reference =
          [op](Line& line) {
            const Line::Extremes found = line.extremes();
            return Estimate{position_of(line, found.has_nan ? kNan : extreme_of(found, op), -1)};
          },
      .alternatives =
          [op](Line& line, double got) {
            const Line::Extremes found = line.extremes();
            Alternatives others = {
                {.value = position_of(line, found.has_nan ? kNan : extreme_of(found, op), got)}};
            const double past_nan = position_of(line, extreme_of(found, op), got);
            if (line.contract().max_ignores_nan && past_nan >= 0) {
              others.push_back({.value = past_nan});
            }
            return others;
          },
      .kernel = [op](LineTiles& lines) { return first_position_kernel(lines, op); },
  });
}

const bool kArgmax = add_position("argmax", Op::kMax);
const bool kArgmin = add_position("argmin", Op::kMin);

}  // namespace
}  // namespace optest::reduce
