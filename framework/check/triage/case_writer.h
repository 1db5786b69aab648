#pragma once

#include <span>

#include "optest/suite/case.h"

namespace optest {

// Writes cases that `run` reads back as they are. Stored data goes into the file itself or, where
// there is much of it, into an HDF5 file of the same name beside it. Throws Error.
void write_cases(const Path& path, std::span<const Case> cases);

}  // namespace optest
