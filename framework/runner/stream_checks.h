#pragma once

#include <functional>
#include <vector>

#include "optest/judge/verdict.h"
#include "optest/op/call.h"

namespace optest {

// Internal. Runs the kernel under test; the tensor is absent if it gave no output.
using Draw = std::function<Tensor(const Call&)>;

// For a random operator that is judged by distribution: the same seeds give `output` again, and a
// change in any 32-bit word of them gives unrelated numbers.
std::vector<Check> check_seeds(const Call& call, const Tensor& output, const Draw& draw);

}  // namespace optest
