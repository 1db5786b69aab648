#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <span>

#include "optest/accuracy/contract.h"

// How far a sum may stray through rounding alone, in any ordinary order. Worst-case bounds grow
// with the number of terms and pass real bugs, so these are eight standard deviations.

namespace optest {

// Reads terms from a position on, so that a long sum is never held whole.
using Terms = std::function<void(int64_t first, std::span<double> terms)>;

// One running sum in the contract's accumulator, beside the exact one.
class RunningSum {
 public:
  explicit RunningSum(Accumulator accumulator) : accumulator_(accumulator) {}

  void add(double term);
  // Adds another's total, as when lanes are combined.
  void absorb(const RunningSum& other);

  double exact() const { return exact_; }
  // What this order of addition justifies: by its partial sums, or by the error that it made.
  double slack() const;

 private:
  void advance(double exact_term, double rounded_term);

  Accumulator accumulator_;
  double exact_ = 0;
  double rounded_ = 0;
  double partial_squares_ = 0;
  double partial_magnitudes_ = 0;
};

class SumNoise {
 public:
  explicit SumNoise(const Contract& contract) : accumulator_(contract.accumulator) {}

  // Enough for unstructured data, and needs only totals.
  double quick(int64_t count, double sum_of_squares, double sum) const {
    const auto terms = static_cast<double>(count);
    return 8 * 0.3 * roundoff(accumulator_) * std::sqrt(terms * (sum_of_squares + sum * sum));
  }

  struct Thorough {
    double slack = 0;
    // The finite terms' magnitudes add up so far that some order overflows.
    bool may_overflow = false;
  };
  // Also covers sorted, alternating and constant data, by adding the terms in five orders.
  Thorough thorough(int64_t count, const Terms& terms) const;

  // What rounding the terms can cost where they are subnormal, without and with flushing.
  static double underflow(int64_t count) { return static_cast<double>(count) * 0x1p-149; }
  static double flushing(int64_t count) { return 2 * static_cast<double>(count) * 0x1p-126; }

  static double roundoff(Accumulator accumulator) {
    if (accumulator == Accumulator::kBFloat16) return 0x1p-8;
    return accumulator == Accumulator::kFloat16 ? 0x1p-11 : kRoundoff;
  }

 private:
  Accumulator accumulator_;
};

}  // namespace optest
