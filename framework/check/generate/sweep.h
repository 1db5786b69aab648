#pragma once

#include <string>
#include <vector>

#include "optest/suite/case.h"
#include "report.pb.h"

// Every bit pattern of a unary operator's input, as a case for each binade. One case is in memory
// at a time, and each has its own worst error.

namespace optest {

// Throws Error if the operator is not unary and elementwise, or the type has over 32 bits.
std::vector<Case> sweep_cases(const Operator& op, DType dtype, const AttributeTexts& attributes);

// The worst error of each binade, with runs of exact ones on a line, and then the worst inputs.
std::string sweep_table(const std::vector<Case>& cases, const pb::Report& report);

}  // namespace optest
