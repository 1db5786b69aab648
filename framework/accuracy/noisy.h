#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "optest/accuracy/contract.h"
#include "optest/accuracy/noise.h"
#include "optest/tensor/rounding.h"

// Arithmetic on a value and its noise. A reference that is written in it yields its own limit.
//
// Each rule carries its operands' noise forward, to first order, and adds what the step itself may
// cost in float32. Operands count as unrelated, so where they share an error that cancels, the
// limit is too wide.

namespace optest {

// A value in double, and how far a sound float32 computation of it may stray. A plain number is
// exact. Beside an infinity or NaN the noise means nothing, and the judge ignores it.
struct Noisy {
  constexpr Noisy(double exact = 0, double bound = 0) : value(exact), noise(bound) {}

  double value;
  double noise;
};

namespace noisy {

inline constexpr double kUlp = 2 * kRoundoff;  // the most that a float32 ULP is of its number
inline constexpr double kLeast = 0x1p-149;     // and the least that it is
inline constexpr double kDivisionUlps = 2.5;

// The result of a step that is within `ulps`, and whose operands' noise comes to `carried`.
inline Noisy step(double value, double carried, double ulps) {
  return {value, carried + ulps * kUlp * std::abs(value) + ulps * kLeast};
}

}  // namespace noisy

// A constant or attribute that the kernel holds in float32.
inline Noisy as_float32(double value) { return {value, kRoundoff * std::abs(value)}; }

inline Noisy operator-(Noisy a) { return {-a.value, a.noise}; }
inline Noisy operator+(Noisy a, Noisy b) {
  const double sum = a.value + b.value;
  return {sum, a.noise + b.noise + kRoundoff * std::abs(sum)};
}
inline Noisy operator-(Noisy a, Noisy b) { return a + -b; }
inline Noisy operator*(Noisy a, Noisy b) {
  const double carried = (std::abs(a.value) + a.noise) * b.noise + std::abs(b.value) * a.noise;
  return noisy::step(a.value * b.value, carried, 0.5);
}
inline Noisy operator/(Noisy a, Noisy b) {
  const double quotient = a.value / b.value;
  const double carried = (a.noise + std::abs(quotient) * b.noise) / std::abs(b.value);
  return noisy::step(quotient, carried, noisy::kDivisionUlps);
}

inline Noisy abs(Noisy a) { return {std::abs(a.value), a.noise}; }
// NaN wins. The lesser operand's noise counts only as far as it reaches past the greater.
inline Noisy max(Noisy a, Noisy b) {
  const double top = a.value > b.value || std::isnan(a.value) ? a.value : b.value;
  const double reach = std::max(0.0, a.noise - (top - a.value));
  return {top, std::max(reach, b.noise - (top - b.value))};
}
inline Noisy min(Noisy a, Noisy b) { return -max(-a, -b); }

// A sum over a count, by a division or by a rounded reciprocal.
inline Noisy mean(Noisy sum, int64_t count) {
  return noisy::step(sum.value / static_cast<double>(count), sum.noise / static_cast<double>(count),
                     1);
}

// For a quantity that right kernels compute in two ways. The first gives the value.
inline Noisy either(Noisy a, Noisy b) {
  return {a.value, std::max(a.noise, std::abs(b.value - a.value) + b.noise)};
}

// For a result that kernels may reach by adding `offset` and taking it away again, as `x - lse`
// does with the greatest logit. That is sound only for an offset of a usual size.
inline Noisy through_offset(Noisy a, double offset) {
  return {a.value, a.noise + 4 * kRoundoff * std::min(1024.0, std::abs(offset))};
}

// What the noise of a sum follows from.
struct NoisyTerms {
  int64_t count = 0;
  double sum = 0;
  double squares = 0;
  double noise = 0;  // in step, as equal terms have equal errors

  void add(Noisy term) {
    *this = {count + 1, sum + term.value, squares + term.value * term.value, noise + term.noise};
  }
};

// The rules that depend on the contract or on the call's type. A function is allowed its
// operator's default ULP, or more where the contract gives that operator more in float32.
class Arithmetic {
 public:
  // `dtype` is the inputs'. With `flushing`, intermediates that are subnormal may become zero.
  Arithmetic(const Contract& contract, DType dtype, bool flushing = false);

  Noisy reciprocal(Noisy a) const {
    const double value = 1 / a.value;
    return noisy::step(value, value * value * a.noise, division_ulps_);
  }
  Noisy sqrt(Noisy a) const {
    const double root = std::sqrt(a.value);
    // The slope is infinite at zero, but the root can't move by more than that of the noise.
    return noisy::step(root, std::min(std::sqrt(a.noise), a.noise / (2 * root)), sqrt_ulps_);
  }
  Noisy rsqrt(Noisy a) const {
    const double value = 1 / std::sqrt(a.value);
    return noisy::step(value, value * a.noise / (2 * a.value), rsqrt_ulps_);
  }
  Noisy log(Noisy a) const { return noisy::step(std::log(a.value), a.noise / a.value, log_ulps_); }
  Noisy exp(Noisy a) const { return exp(a, std::exp(a.value)); }
  // The same, where `value` was computed for many at once. Kernels may use exp2(a log2 e), whose
  // argument is rounded again. A result of zero, as under a mask, inherits no noise.
  Noisy exp(Noisy a, double value) const {
    const double relative = a.noise + exp_argument_ * std::abs(a.value) + exp_ulps_ * noisy::kUlp;
    return {value, (value == 0 ? 0 : value * relative) + exp_ulps_ * noisy::kLeast};
  }

  // In the contract's accumulator, for data without structure.
  Noisy sum(const NoisyTerms& terms) const {
    return sum(terms, sums_.quick(terms.count, terms.squares, terms.sum));
  }
  // The same, where the additions may cost `slack`: see SumNoise::thorough.
  static Noisy sum(const NoisyTerms& terms, double slack) {
    return {terms.sum, std::sqrt(slack * slack + terms.noise * terms.noise)};
  }

  // Whether storing a float32 in the inputs' type can change it.
  bool storing_loses() const { return storing_loses_; }
  // `a` as it is stored in the inputs' type. Its noise is gone, unless it can tip the rounding.
  Noisy rounded(Noisy a) const { return stored(a, round_to_grid(a.value, format_)); }
  // For an intermediate that kernels may store in the inputs' type, or keep in float32. It costs
  // the distance to where it would really round, and not half an ULP.
  Noisy may_round(Noisy a) const { return {a.value, std::max(a.noise, stored(a, a.value).noise)}; }
  // For a result whose noise may reach an ULP of its type. The rule allows half the ULP at the
  // exact value, but the kernel may round in a higher binade.
  Noisy as_result(Noisy a) const {
    const double coarser = binade(std::abs(a.value) + a.noise) - binade(a.value);
    return {a.value, a.noise + coarser * power_of_two(-format_.fraction_bits - 1)};
  }

 private:
  // ulp_at and round_to_grid, without their care for overflow and the sign of zero. These run
  // several times for each element, and take half the instructions.
  double binade(double x) const {
    const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(x) & 0x7FFULL << 52);
    return std::max(power, power_of_two(format_.min_exponent));
  }
  double nearest(double x) const {
    const double shifter = binade(x) * (0x1.8p52 * power_of_two(-format_.fraction_bits));
    return (x + shifter) - shifter;
  }

  // All that `a` may become when it is stored, as noise about `centre`.
  Noisy stored(Noisy a, double centre) const {
    const double above = nearest(a.value + a.noise) - centre;
    const double below = centre - nearest(a.value - a.noise);
    const double reach = rounds_ ? std::max(above, below) : a.noise;
    const double flushed = std::abs(a.value) - a.noise < flushed_below_ ? std::abs(centre) : 0;
    return {centre, std::max(reach, flushed)};
  }

  SumNoise sums_;
  NumberFormat format_;
  bool rounds_;  // storing a float32 as one can only flush it
  bool storing_loses_;
  double flushed_below_;
  double exp_argument_;
  double division_ulps_;
  double sqrt_ulps_;
  double rsqrt_ulps_;
  double log_ulps_;
  double exp_ulps_;
};

}  // namespace optest
