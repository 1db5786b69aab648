#pragma once

#include "optest/accuracy/limit.h"
#include "optest/judge/verdict.h"
#include "optest/op/reference.h"

// Internal: whether errors lean one way. Both count each distinct value once, since repeats of
// one input say nothing about a kernel's rounding.

namespace optest {

inline constexpr double kBiasThreshold = 0.25;
inline constexpr size_t kLeastDistinctForBias = 1000;
inline constexpr size_t kLeastDistinctForDiff4 = 100;

// For an output whose plain mean is already past the threshold.
Check check_bias(const Reference& reference, const Tensor& golden, const Tensor& output,
                 const Limit& limit);

// mlu-ops' DIFF4. A negative threshold turns it off.
Check check_diff4(const Reference& reference, const Tensor& golden, const Tensor& output,
                  double threshold);

}  // namespace optest
