#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "optest/op/reference.h"

// Internal: a plain further pass over a reference, for the checks that are off the fast path.

namespace optest {

struct Pairs {
  std::span<const double> expected;
  std::span<const double> slack;             // may be empty
  SecondLook second_look;                    // may be unset
  std::vector<std::vector<double>> results;  // the same elements of each tensor
};

// Calls `visit` for the float blocks of one part. `golden`, if present, gives the values.
void visit_pairs(const Reference& reference, int64_t part, const Tensor& golden,
                 const std::vector<Tensor>& results,
                 const std::function<void(const Pairs&)>& visit);

}  // namespace optest
