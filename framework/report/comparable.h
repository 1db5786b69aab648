#pragma once

#include <string>

#include "report.pb.h"

// Whether the results of two runs belong together. Each returns the first difference, as in
// "the seed is 1 in one and 2 in the other", or nothing.

namespace optest {

// Whether their results may be compared: the same data, rules and chip.
std::string why_not_comparable(const pb::Run& a, const pb::Run& b);

// Whether they are parts of one run: the same backend, cases and flags too. They may have run on
// different devices of one kind.
std::string why_not_one_run(const pb::Run& a, const pb::Run& b);

}  // namespace optest
