#include "optest/ops/reduce/line_data.h"

#include <bit>
#include <limits>

#include "optest/tensor/rounding.h"

namespace optest::reduce {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
const PlantedValue::Span kAll;

// One in each of four rows: first, last, in the tail, and at the start of the last whole tile.
std::vector<PlantedValue> in_four_rows(Number value, int64_t length) {
  const auto tile = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length - 1)));
  return {{value, {0, 0}}, {value, {1, -1}}, {value, {2, -3}}, {value, {3, tile / 2}}};
}

// The greatest and the least, each twice and in different tiles.
std::vector<PlantedValue> tied(Number high, Number low, int64_t length) {
  return {{high, {kAll, length / 3}},  {high, {{0, 2}, -1}},      {high, {{2, 4}, length / 3 + 1}},
          {low, {kAll, length / 2}},   {low, {{2, 4}, -1}},       {low, {{0, 2}, length / 2 + 8}},
          {high, {4, 2 * length / 3}}, {low, {4, 5 * length / 6}}};
}

// Elements that decide the result, where a short counter would no longer reach them.
std::vector<PlantedValue> at_the_far_end(Number high, Number low, int64_t length) {
  return {{high, {0, -1}},
          {low, {0, -2}},
          {low, {1, -1}},
          {high, {1, 5 * length / 8}},
          {high, {2, length / 4 + 1}},
          {low, {2, 5 * length / 8}},
          {high, {3, -1}},
          {low, {4, -1}}};
}

void add_non_finite(std::vector<LineData>& sets, const Pattern& base, int64_t length) {
  const auto tile = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length - 1)));
  sets.push_back({"nan", base.with(in_four_rows(kNan, length)), true});
  sets.push_back({"nan", base.with({{kNan, {0, kAll}},
                                    {kNan, {1, length / 3}},
                                    {kNan, {1, -1}},
                                    {kInfinity, {2, 0}},
                                    {-kInfinity, {3, 0}},
                                    {kNan, {{2, 4}, length / 2}}})});
  sets.push_back({"infinity", base.with(in_four_rows(kInfinity, length)), true});
  sets.push_back({"minus_infinity", base.with(in_four_rows(-kInfinity, length))});
  // What a mask leaves: a whole row, leading tiles, trailing tiles, and all but one element.
  for (const double masked : {-kInfinity, kInfinity}) {
    sets.push_back({masked < 0 ? "masked" : "infinity",
                    base.with({{masked, {0, kAll}},
                               {masked, {1, {0, tile}}},
                               {masked, {2, {length / 3, std::nullopt}}},
                               {masked, {3, {0, -1}}}}),
                    masked < 0});
  }
  sets.push_back(
      {"infinity",
       base.with(
           {{kInfinity, {{0, 3}, 0}}, {-kInfinity, {0, -1}}, {kInfinity, {1, -1}}, {0, {2, -1}}})});
}

std::vector<LineData> float_lines(DType dtype, int64_t length) {
  const NumberFormat& format = format_of(dtype);
  const bool half = dtype == DType::kFloat16;
  const Pattern normal = Pattern::normal(0, 1);
  const double step = ulp_at(1000, format);
  std::vector<LineData> sets = {
      {"negative", Pattern::uniform(-4, -1), true},
      {"positive", Pattern::uniform(0.25, 1), true},
      {"ones", Pattern::constant(half && length > 60'000 ? 0.5 : 1), true},
      {"ties", normal.with(tied(8, -8, length)), true},
      {"far_end", Pattern::normal(0, 0.01).with(at_the_far_end(9, -7, length)), true},
      {"ties", Pattern::mix({-2, -1, 0, 1, 2})},
      {"close", Pattern::uniform(1, 1 + 64 * ulp_at(1, format))},
      {"rising", Pattern::arange(-4, 8.0 / static_cast<double>(length))},
      {"falling", Pattern::arange(4, -8.0 / static_cast<double>(length))},
      {"constant", Pattern::constant(0.1)},
      {"constant", Pattern::constant(1003.3)},
      {"zeros", Pattern::mix({0.0, -0.0})},
      {"minus_zero", Pattern::constant(-0.0), true},
      {"subnormal", Pattern::spread(ulp_at(0, format), 2 * power_of_two(format.min_exponent))},
      {"small", Pattern::normal(0, 1e-3)},
      {"small", Pattern::normal(0, half ? 1e-4 : 1e-12)},
      // Past the overflow of exp, and of squares in float16.
      {"large", Pattern::normal(0, 40), true},
      {"large", Pattern::normal(0, 400)},
      {"large", Pattern::normal(0, half ? 8000 : 1e15)},
      {"large", normal.with(in_four_rows(half ? 6e4 : 1e6, length))},
      {"magnitudes", Pattern::spread(0x1p-12, 0x1p12)},
      {"shifted", Pattern::normal(100, 1)},
      {"shifted", Pattern::normal(-120, 1), true},
      {"shifted", Pattern::normal(1000, std::max(step, 0.1))},
      {"shifted", Pattern::constant(1000).with(in_four_rows(1000 + step, length))},
      // Beyond any number that a kernel might start its maximum or minimum from.
      {"lowest",
       normal.with(
           {{-format.max, {0, kAll}}, {format.max, {1, kAll}}, {-format.max, {2, {0, -1}}}})},
      {"lowest", Pattern::log_uniform(half ? -6e4 : -1e33, half ? -2e4 : -1e31)},
  };
  add_non_finite(sets, normal, length);
  return sets;
}

std::vector<LineData> float_factors(DType dtype, int64_t length) {
  // Few enough factors are far from 1 that no order of them leaves the range.
  const Pattern signs = Pattern::mix({1, -1});
  const Pattern ones = Pattern::constant(1);
  std::vector<LineData> sets = {
      {"far_end", signs.with(at_the_far_end(3, 0.625, length)), true},
      {"negative", Pattern::constant(-1), true},
      {"zero", signs.with(in_four_rows(0.0, length)), true},
      // The product is within float16, and some partial products are not.
      {"large", ones.with({{3000, {kAll, {0, 2}}}, {0x1p-12, {kAll, {-2, std::nullopt}}}})},
      {"small", ones.with({{0x1p-14, {kAll, {0, 2}}}, {3000, {kAll, {-2, std::nullopt}}}})},
  };
  if (length <= 1025) {
    sets.push_back({"negative", Pattern::log_uniform(-1.1, -1 / 1.1), true});
    sets.push_back({"close", Pattern::uniform(1 - 4 * ulp_at(1, format_of(dtype)),
                                              1 + 4 * ulp_at(1, format_of(dtype)))});
  }
  add_non_finite(sets, signs, length);
  return sets;
}

std::vector<LineData> integer_lines(DType dtype, int64_t length, bool multiplies) {
  const Number least = integer_min(dtype);
  const Number greatest = integer_max(dtype);
  if (multiplies) {
    // Even factors would soon wrap the product to zero.
    const Pattern odd = Pattern::mix(fitting(dtype, {1, 3, 5, 7, 101, -1, -3, greatest}));
    return {{"odd", odd, true},
            {"far_end", Pattern::constant(1).with(at_the_far_end(3, 5, length)), true},
            {"zero", odd.with(in_four_rows(0, length))}};
  }
  std::vector<LineData> sets = {
      {"positive", Pattern::uniform(1, 100), true},
      {"far_end", Pattern::uniform(20, 30).with(at_the_far_end(100, 1, length)), true},
      {"ones", Pattern::constant(1), true},
      {"edges", near_integer_edges(dtype)},
      {"greatest", Pattern::near({greatest})},
      {"least", Pattern::near({least})},
      {"extremes", Pattern::constant(least).with({{greatest, {{0, 2}, kAll}}})},
  };
  // Tiles' results that a float of the same width can't tell apart.
  const int64_t large = int64_t{1} << (8 * size_of(dtype) - 3);
  sets.push_back({"far_end",
                  Pattern::constant(large).with(at_the_far_end(large + 1, large - 1, length)),
                  true});
  if (is_signed(dtype)) sets.push_back({"negative", Pattern::uniform(-100, 0), true});
  for (const Number& edge : fitting(dtype, {2050, (1 << 24) + 2, (int64_t{1} << 53) + 2})) {
    sets.push_back({"edges", Pattern::near({edge})});
  }
  return sets;
}

}  // namespace

std::vector<LineData> line_data(DType dtype, int64_t length, bool multiplies) {
  if (!is_float(dtype)) return integer_lines(dtype, length, multiplies);
  return multiplies ? float_factors(dtype, length) : float_lines(dtype, length);
}

}  // namespace optest::reduce
