#pragma once

#include <memory>
#include <optional>
#include <string>

#include "optest/backend/backend.h"

namespace optest {

class PythonHost;  // Internal

struct BackendOptions {
  std::optional<std::string> python;  // else $OPTEST_PYTHON, else python3
  std::optional<int> device;
  double timeout_seconds = 300;  // of one call of a foreign kernel
  bool tracing = false;
  std::string device_name;                 // such as "cuda", for a `kernel:` backend
  std::shared_ptr<const PythonHost> host;  // Internal: that such a backend's workers come from
  // Without `device`, it picks one: its remainder by the number of devices that there are.
  std::optional<int> local_rank;
};

// From the text of --backend, such as "npu:950". Throws Error if it can't be started.
std::unique_ptr<Backend> make_backend(const std::string& spec, const BackendOptions& options = {});

}  // namespace optest
