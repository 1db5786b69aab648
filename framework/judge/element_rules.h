#pragma once

#include <cstdint>

#include "optest/accuracy/limit.h"
#include "optest/op/reference.h"

// Internal: the whole of the contract for a single float element. The vector scan passes only
// what these rules would.

namespace optest {

enum class Fit : uint8_t {
  kWrong,
  kWithinLimit,
  kFlushed,  // right only for a device that flushes subnormals
  kUnjudged,
};

// The error that an element may have.
double allowance(const Limit& limit, double expected, double slack);

Fit fit_of(const Limit& limit, double got, const Alternative& candidate);

// The limit with half an ULP more, if the golden was itself rounded to the output's type. Throws
// Error if the golden has the wrong shape or type.
Limit allow_for_golden(Limit limit, const Tensor& golden, const Tensor& output);

}  // namespace optest
