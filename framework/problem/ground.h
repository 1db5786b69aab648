#pragma once

#include <functional>
#include <string>
#include <vector>

#include "optest/problem/size_search.h"

// Internal: what must be found out about a problem and its kernel before cases can be chosen.

namespace optest {

enum class Taken : uint8_t { kPasses, kFails, kRefused };
// Runs one case on the kernel. Throws Error for one that can't be judged.
using TryCase = std::function<Taken(const CallRecipe&)>;

// In the units of CallSurvey::work.
struct WorkBudget {
  double typical = 0;  // for most cases
  double large = 0;    // for one that is long on one axis
  double total = 0;    // for all the cases of one type
};

struct Ground {
  SizeSearch search;
  WorkBudget budget;
  std::vector<std::string> notes;
};

// The reference takes no call of that type, with its usual sizes.
class TypeRejected : public Error {
 public:
  using Error::Error;
};

// Makes the usual sizes affordable, and learns which sizes the kernel takes, so that few cases are
// spent on calls that it refuses. Throws TypeRejected, or Error.
Ground explore(ReferenceWorker& worker, DType dtype, bool deep, const TryCase& try_case);

}  // namespace optest
