#pragma once

#include <memory>
#include <string>

#include "optest/backend/backend.h"

namespace optest {

struct BackendOptions {
  bool tracing = false;
};

// From the text of --backend, such as "npu:950". Throws Error if it can't be started.
std::unique_ptr<Backend> make_backend(const std::string& spec, const BackendOptions& options = {});

}  // namespace optest
