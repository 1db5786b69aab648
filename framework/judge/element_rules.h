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

}  // namespace optest
