#pragma once

#include <string>

#include "optest/suite/case.h"
#include "optest/suite/importers/pypto_cells.h"

namespace optest {

// Internal: fills in the case of one row. Throws Unsupported for a row that is skipped, and Error,
// naming the column, for a malformed one.
void read_pypto_row(const std::string& operation, const PyptoCells& row, Case& test);

}  // namespace optest
