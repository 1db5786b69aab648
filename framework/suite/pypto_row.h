#pragma once

#include <map>
#include <string>

#include "optest/suite/case.h"

namespace optest {

// Internal: one row of a PyPTO table, by column name in lower case. Blank cells are left out.
using PyptoRow = std::map<std::string, std::string>;

// Fills in the case. Throws Unsupported for a row that is skipped, and Error, naming the column,
// for a malformed one.
void read_pypto_row(const std::string& operation, const PyptoRow& row, Case& test);

}  // namespace optest
