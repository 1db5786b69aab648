#pragma once

#include "optest/suite/case.h"
#include "optest/suite/importers/pypto_cells.h"

// Internal: how PyPTO's tables spell types, formats and data. Each function throws Unsupported for
// what we lack, which skips the row, and Error for what is malformed.

namespace optest::pypto {

DType parse_type(const std::string& text);
Arrangement parse_format(const std::string& text);
Pattern parse_range(const PyptoCells& row, const std::string& text, DType dtype);

}  // namespace optest::pypto
