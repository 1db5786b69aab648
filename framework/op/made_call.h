#pragma once

#include <functional>
#include <string>
#include <vector>

#include "optest/op/operator.h"

namespace optest {

struct Verdict;

// Internal: what belongs to one call that came from running a user's `inputs` and reference.
struct MadeCall {
  // Of this call alone, since another may have other tensors and outputs.
  Operator op;
  // For the kernel's worker: the plain arguments, and how the tensors fit among them.
  std::string description;
  // Adds the checks that look at more than one element of an output.
  std::function<void(size_t index, const Tensor& output, const Contract&, Verdict&)> add_checks;
  // On how it is judged. The backend adds what it notices of the kernel.
  mutable std::vector<std::string> notes;
};

}  // namespace optest
