#pragma once

#include <string>
#include <vector>

#include "optest/judge/verdict.h"
#include "optest/op/operator.h"

// Judges a random operator by its statistics, for a kernel whose stream is not ours. Every test
// rests on a bound that holds for any number of samples, and none on an approximation.

namespace optest {

// That a sound generator fails one case, over all of its tests.
inline constexpr double kFalseAlarmRate = 1e-9;

// Range, distribution and tails, resolution, repeated blocks, and neighbours.
Verdict judge_distribution(const Law& law, const Tensor& output);

// That `other`, drawn with the seed that `change` describes, is unrelated to `output`.
Check check_independence(const Law& law, const Tensor& output, const Tensor& other,
                         const std::string& change);

}  // namespace optest
