#pragma once

#include <map>
#include <string>

#include "optest/suite/case.h"
#include "optest/suite/importers/pypto_cells.h"

namespace optest {

// How often a file has used each case name so far.
using PyptoNames = std::map<std::string, int>;

// Internal: the case of one row, which may be a skipped one. Throws Error, naming the column, for a
// malformed row.
Case read_pypto_case(const PyptoCells& row, const Path& file, int line, PyptoNames& names);

}  // namespace optest
