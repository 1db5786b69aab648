// From sides to angles and lengths: the inverse trigonometric functions, and hypot.

#include <cmath>
#include <numbers>

#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/elementwise/built_in.h"

namespace optest::elementwise {
namespace {

using std::numbers::pi;

// The lesser of two magnitudes over the greater. Two zeros give 0, and two infinities 1.
Value slope_of(const Value& a, const Value& b) {
  const Value greater = max(a, b);
  // The divider flushes subnormals, which would make 0 / 0 of two tiny sides.
  const Value boost = select(greater < 0x1p-100, 0x1p64, constant_like(greater, 1));
  const Value slope = select(equal(a, b), 1, min(a, b) * boost / (greater * boost));
  return select(equal(greater, 0), 0, slope);
}

// constant + x, for a constant that float32 can't hold.
Value plus(double constant, const Value& x) {
  const auto high = static_cast<float>(constant);
  return (x + (constant - high)) + high;
}

// For t in [0, 1]. Beyond 1/2, turning by pi/4 brings it back to where Taylor's series is short.
Value arctangent(const Value& t) {
  const Value turned = t > 0.5;
  const Value near = select(turned, (t - 1) / (t + 1), t);
  const Value square = near * near;
  const Value series = vector_math::polynomial(
      square, {-1.0F / 23, 1.0F / 21, -1.0F / 19, 1.0F / 17, -1.0F / 15, 1.0F / 13, -1.0F / 11,
               1.0F / 9, -1.0F / 7, 1.0F / 5, -1.0F / 3});
  const Value angle = fma(near * square, series, near);
  return select(turned, plus(pi / 4, angle), angle);
}

Value angle_of(const Value& y, const Value& x) {
  Value angle = arctangent(slope_of(abs(y), abs(x)));
  angle = select(abs(y) > abs(x), plus(pi / 2, -angle), angle);
  angle = select(as_int(x) < 0, plus(pi, -angle), angle);
  return flip_sign(angle, y);
}

Value other_side(const Value& x) { return sqrt(fma(-x, x, 1)); }

const Pattern kSines = Pattern::uniform(-1, 1);

void within_one(DataSets& sets, DType /*dtype*/, const AttributeTexts& /*attributes*/) {
  sets.push_back({"domain", {kSines}, DataSet::Extent::kLong});
}

const bool kAsin = add_built_in({
    .name = "asin",
    .data = {kSines},
    .rule = Rule::approximated(4).with_signed_zero(),
    .reference = wide::asin,
    .baseline = [](float x) { return std::asin(x); },
    .kernel = [](const Value& x) { return angle_of(x, other_side(x)); },
    .hard_points = {0.57, 0.7071, 0.975},
    .own_data = within_one,
});

const bool kAcos = add_built_in({
    .name = "acos",
    .data = {kSines},
    .rule = Rule::approximated(4),
    .reference = wide::acos,
    .baseline = [](float x) { return std::acos(x); },
    .kernel = [](const Value& x) { return angle_of(other_side(x), x); },
    .hard_points = {0.57, 0.7071, 0.975},
    .own_data = within_one,
});

const bool kAtan = add_built_in({
    .name = "atan",
    .data = {Pattern::normal(0, 3)},
    .rule = Rule::approximated(5).with_signed_zero(),
    .reference = wide::atan,
    .baseline = [](float x) { return std::atan(x); },
    .kernel = [](const Value& x) { return angle_of(x, constant_like(x, 1)); },
    .hard_points = {0.4142, 0.6875, 2.4142, 0x1p24},
});

const bool kAtan2 = add_built_in({
    .name = "atan2",
    .inputs = two_inputs(),
    .rule = Rule::approximated(6).with_signed_zero(),
    .reference = [](double a, double b) { return std::atan2(a, b); },
    .baseline = [](float a, float b) { return std::atan2(a, b); },
    .kernel = angle_of,
});

const bool kHypot = add_built_in({
    .name = "hypot",
    .inputs = two_inputs(),
    .rule = Rule::approximated(4),
    .reference = [](double a, double b) { return std::hypot(a, b); },
    .baseline = [](float a, float b) { return std::hypot(a, b); },
    .kernel =
        [](const Value& a, const Value& b) {
          using vector_math::kInfinity;
          // The squares of the sides could overflow or underflow.
          const Value greater = max(abs(a), abs(b));
          const Value slope = slope_of(abs(a), abs(b));
          const Value infinite = equal(abs(a), kInfinity) | equal(abs(b), kInfinity);
          return select(infinite, kInfinity, greater * sqrt(fma(slope, slope, 1)));
        },
    .hard_points = {1.8e19, 1e-19, 255.9},
});

}  // namespace
}  // namespace optest::elementwise
