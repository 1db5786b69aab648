#pragma once

#include <cstdint>
#include <span>

#include "optest/accuracy/limit.h"

// Internal: the judge's hot loop. One vector pass over a block settles the ordinary elements and
// gathers every metric; the rest are left to element_rules.h.

namespace optest {

// y is the kernel's result and r the reference.
struct ErrorSums {
  int64_t count = 0;
  double error = 0;  // of |y - r|
  double reference = 0;
  double squared_error = 0;
  double squared_reference = 0;
  double ulps = 0;
  double bias = 0;
  double bias_count = 0;
  double max_error = 0;
  double max_relative = 0;
  double max_ulps = 0;

  void merge(const ErrorSums& other);
};

struct ScanState {
  ErrorSums sums;  // of the finite elements that passed
  bool zero_would_fail = false;
  double worst_share = 0;    // the greatest error / limit among them, over all blocks so far
  int64_t worst_index = -1;  // in this block, if it set that record
  // After each block in a row that was not clean, one more goes straight to the full scan.
  int64_t unclean_run = 0;
  int64_t skip_clean = 0;
};

// `slack` may be empty. Writes the indices of the elements that it can't pass to `suspects`, and
// returns their number.
int64_t scan_block(const Limit& limit, std::span<const double> got,
                   std::span<const double> expected, std::span<const double> slack,
                   ScanState& state, int32_t* suspects);

// scan_block's fast path. False, with `state` unchanged, unless every element is
// finite and passes, and none uses more of its limit than any before.
bool scan_clean_block(const Limit& limit, std::span<const double> got,
                      std::span<const double> expected, std::span<const double> slack,
                      ScanState& state);

// Only the sums, of pairs that are all finite, whatever their errors. None counts toward the bias:
// their limits are not known to be narrow.
ErrorSums measure_block(DType dtype, std::span<const double> got, std::span<const double> expected);

// A slack this large, or NaN, came from data that is not finite, and counts as none.
inline constexpr double kUnusableSlack = 1e300;

}  // namespace optest
