#include <array>
#include <cmath>
#include <numbers>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/elementwise/built_in.h"

namespace optest::elementwise {
namespace {

using vector_math::polynomial;

// A zero word, then the binary fraction of 2 / pi.
constexpr std::array<uint32_t, 8> kTwoOverPi = {0,          0xA2F9836E, 0x4E441529, 0xFC2757D1,
                                                0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB};

// a = quadrant pi/2 + angle, with |angle| <= pi/4.
struct Reduced {
  Value quadrant;
  Value angle;
};

// The 32 bits of the table from bit `position` + 32 * `words` on, for positions under 160.
Value table_bits(const Value& position, size_t words) {
  const Value word = position >> 5;
  const auto entry = [&](size_t offset) {
    Value bits = constant_like(word, kTwoOverPi[offset]);
    for (size_t i = 1; i <= 4; ++i) bits = select(equal(word, i), kTwoOverPi[offset + i], bits);
    return bits;
  };
  const Value shift = position & 31;
  const Value high = entry(words) << shift;
  return high | (entry(words + 1) >> (32 - shift));
}

// Payne and Hanek's reduction, for a >= 1/2. With a = m 2^e, earlier bits of 2 / pi add only whole
// turns, so 96 bits of it, times m, give a 2 / pi mod 4 to 62 binary places.
Reduced reduce(const Value& a) {
  const Value m = (as_int(a) & 0x7FFFFF) | 0x800000;
  const Value position = (as_int(a) >> 23) - 120;
  const Value middle = table_bits(position, 1);
  const Value partial = m * middle;
  const Value low = partial + mul_high(m, table_bits(position, 2));
  Value high = m * table_bits(position, 0) + mul_high(m, middle);
  high = high - below(low, partial);  // a true mask is -1, so this adds the carry

  const Value quadrant = (high + (1 << 29)) >> 30;
  high = high - (quadrant << 30);
  // As two floats, in units of 2^-30. Near a multiple of pi/2, high and low cancel exactly.
  const auto real = [](const Value& integer) { return convert(integer, DType::kFloat32); };
  const Value top = real(high);
  const Value rest = fma(real(low >> 8), 0x1p-24, real(high - convert(top, DType::kInt32)));
  const Value head = top + rest;
  const Value tail = fma(real(low & 0xFF), 0x1p-32, rest - (head - top));
  constexpr double kUnit = std::numbers::pi / 2 * 0x1p-30;
  constexpr auto kUnitHigh = static_cast<float>(kUnit);
  return {quadrant, fma(head, kUnitHigh, fma(head, kUnit - kUnitHigh, tail * kUnitHigh))};
}

// sin(|x| + quarter_turns pi/2).
Value sine_of_magnitude(const Value& x, int quarter_turns) {
  const Value a = abs(x);
  auto [quadrant, angle] = reduce(a);
  const Value small = a < 0.75;
  quadrant = select(small, 0, quadrant) + quarter_turns;
  angle = select(small, a, angle);

  const Value square = angle * angle;
  Value sine = polynomial(square, {1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6});
  sine = fma(angle * square, sine, angle);
  const Value cosine =
      polynomial(square, {-1.0F / 3628800, 1.0F / 40320, -1.0F / 720, 1.0F / 24, -0.5F, 1.0F});
  const Value y = flip_sign(select(equal(quadrant & 1, 0), sine, cosine), quadrant << 30);
  return select(a < vector_math::kInfinity, y, vector_math::kNan);
}

double fast_slack(double /*x*/) { return 0x1p-11; }

// Fast maths promises nothing beyond one turn.
Alternatives beyond_one_turn(const Suspect& x) {
  if (x.contract.fast_math && std::abs(x.a) > std::numbers::pi) return {Alternative::unjudged()};
  return {};
}

// Roots and peaks, out to where a short argument reduction gives up.
std::vector<double> quarter_turns() {
  std::vector<double> points = {std::numbers::pi / 4, 1e9, 1e22};
  for (const double turns : {1, 2, 3, 4, 14, 161, 226, 2000, 33102, 1000000}) {
    points.push_back(turns * std::numbers::pi / 2);
  }
  return points;
}

const bool kSin = add({
    .name = "sin",
    .data = {Pattern::uniform(-10, 10)},
    .rule = Rule::approximated(4).with_signed_zero(),
    .reference = wide::sin,
    .fast_math_slack = fast_slack,
    .alternatives = beyond_one_turn,
    .baseline = [](float x) { return std::sin(x); },
    .kernel = [](const Value& x) { return flip_sign(sine_of_magnitude(x, 0), x); },
    .hard_points = quarter_turns(),
});

const bool kCos = add({
    .name = "cos",
    .data = {Pattern::uniform(-10, 10)},
    .rule = Rule::approximated(4),
    .reference = wide::cos,
    .fast_math_slack = fast_slack,
    .alternatives = beyond_one_turn,
    .baseline = [](float x) { return std::cos(x); },
    .kernel = [](const Value& x) { return sine_of_magnitude(x, 1); },
    .hard_points = quarter_turns(),
});

const bool kTan = add_built_in({
    .name = "tan",
    .data = {Pattern::uniform(-10, 10)},
    .rule = Rule::approximated(5).with_signed_zero(),
    .reference = wide::tan,
    // The quotient of a fast sine and a fast cosine.
    .fast_math_slack =
        [](double x) {
          return fast_slack(x) * (1 + std::abs(std::tan(x))) / std::abs(std::cos(x));
        },
    .alternatives = beyond_one_turn,
    .baseline = [](float x) { return std::tan(x); },
    .kernel =
        [](const Value& x) {
          return flip_sign(sine_of_magnitude(x, 0), x) / sine_of_magnitude(x, 1);
        },
    .hard_points = quarter_turns(),
});

}  // namespace
}  // namespace optest::elementwise
