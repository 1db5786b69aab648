#include "optest/ops/common/vector_math.h"

namespace optest::vector_math {

Value polynomial(const Value& x, std::initializer_list<float> coefficients) {
  const float* next = coefficients.begin();
  Value sum = fma(x, next[0], next[1]);
  for (next += 2; next != coefficients.end(); ++next) sum = fma(sum, x, *next);
  return sum;
}

Value times(const Value& x, double factor) {
  const auto high = static_cast<float>(factor);
  return fma(x, high, x * (factor - high));
}

Value expm1(const Value& x) {
  // Near zero, exp(x) - 1 would cancel, so Taylor's series stands in.
  Value series = polynomial(x, {1.0F / 362880, 1.0F / 40320, 1.0F / 5040, 1.0F / 720, 1.0F / 120,
                                1.0F / 24, 1.0F / 6, 0.5F});
  series = fma(x * x, series, x);
  series = select(equal(x, 0), x, series);
  return select(abs(x) < 0.5, series, exp(x) - 1);
}

Value log1p(const Value& x) {
  const Value sum = x + 1;
  Value correction = select(sum < 2, x - (sum - 1), 1 - (sum - x));  // what rounding lost
  correction = correction / sum;
  correction = select((sum > 0) & (sum < kInfinity), correction, 0);
  return select(equal(sum, 1), x, ln(sum) + correction);
}

Value sigmoid(const Value& x) {
  const Value decay = exp(-abs(x));  // can't overflow
  return select(x < 0, decay, 1) / (decay + 1);
}

Value erfc(const Value& x) {
  const Value a = min(abs(x), 10.5);  // beyond it the result underflows
  const Value t = 2 / (a + 2);
  Value y = t * polynomial(t - 0.5, {-0.03185801F, 0.06126888F, -0.00623192F, -0.08367194F,
                                     0.05317666F, 0.09886182F, -0.10364414F, -0.17208551F,
                                     0.14576845F, 0.5589442F, 0.6871607F, 0.51079136F});
  // exp magnifies the rounding of the square a hundredfold, so that is put back.
  const Value exponent = -a * a;
  y = fma(y, fma(-a, a, -exponent), y);
  y = y * exp(exponent);
  return select(x < 0, 2 - y, y);
}

Value sin_pi_over_pi(const Value& x) {
  const Value nearest = rint(x);
  const Value f = x - nearest;
  const Value y = f * polynomial(f * f, {-0.0022371786F, 0.026117438F, -0.1907479F, 0.8117422F,
                                         -1.644934F, 1.0F});
  const Value half = nearest * 0.5;
  return select(equal(half, rint(half)), y, -y);
}

Value gelu(const Value& x, bool by_tanh) {
  if (!by_tanh) return x * 0.5 * erfc(x * -kRootHalf);
  return x * sigmoid(x * fma(x * x, kTwiceScale * kCubic, kTwiceScale));
}

}  // namespace optest::vector_math
