#pragma once

#include <memory>
#include <string>

#include "optest/backend/factory.h"
#include "optest/backend/session.h"

namespace optest {

// Internal: --python, $OPTEST_PYTHON or python3.
std::string python_interpreter(const BackendOptions& options);

// Internal: starts the user's interpreter on our Python package, which travels inside the program.
// `task` is "kernels" or "operators", for a file; "torch", for a device; or "host".
std::unique_ptr<Session> start_python(const std::string& task, const std::string& argument,
                                      const BackendOptions& options);

}  // namespace optest
