#pragma once

#include <vector>

#include "optest/judge/judge.h"

// Internal: the thresholds that hold a kernel against a baseline at its own precision.

namespace optest {

std::vector<Check> check_against_baseline(const Reference& reference, const Tensor& output,
                                          const JudgeOptions& options);

}  // namespace optest
