#pragma once

#include <memory>
#include <string>

#include "optest/backend/factory.h"
#include "optest/backend/session.h"

namespace optest {

// Internal: --python, $OPTEST_PYTHON or python3.
std::string python_interpreter(const BackendOptions& options);

// Internal: our Python package travels inside the program. This Python text reads a greeting that
// has it as `sources`, and calls the function `serve` of that module.
std::string python_bootstrap(std::string_view module);
Json python_sources();

// Internal: starts the user's interpreter as a worker. `task` is "kernels" or "operators", for a
// file; "torch", for a device; or "host", "aten" or "pt_files".
std::unique_ptr<Session> start_python(const std::string& task, const std::string& argument,
                                      const BackendOptions& options);

}  // namespace optest
