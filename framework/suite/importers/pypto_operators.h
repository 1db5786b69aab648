#pragma once

#include "optest/suite/case.h"
#include "optest/suite/importers/pypto_cells.h"

// Internal: PyPTO's operators, by their names in lower case, as calls of ours. Both functions throw
// Unsupported for a row that has no counterpart.

namespace optest {

const Operator& pypto_operator(const std::string& operation, const PyptoCells& row);

// Turns the row's tensors, which are in `test`, into our operator's inputs and attributes.
void read_operator_columns(const std::string& operation, const PyptoCells& row, Case& test);

}  // namespace optest
