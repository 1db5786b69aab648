#pragma once

#include "optest/suite/case.h"

namespace optest {

// Internal: gives a generated case the ranks and multiples that the contract says its kernel takes.
void move_inside(const Contract& contract, DType dtype, Case& test);

}  // namespace optest
