#pragma once

#include <string>

#include "optest/backend/factory.h"

namespace optest {

// Adds to the registry each operator that the file defines with `optest.operator`. Their
// references run in a worker. Throws Error.
void register_python_operators(const std::string& file, const BackendOptions& options);

}  // namespace optest
