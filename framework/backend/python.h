#pragma once

#include <memory>
#include <string>

#include "optest/backend/factory.h"
#include "optest/backend/session.h"

namespace optest {

// Internal: starts the user's interpreter on our Python package, which travels inside the program.
// `task` is "kernels" or "operators", for a file, or "torch", for a device.
std::unique_ptr<Session> start_python(const std::string& task, const std::string& argument,
                                      const BackendOptions& options);

}  // namespace optest
