#pragma once

#include <memory>
#include <optional>
#include <string>

#include "optest/backend/factory.h"

namespace optest {

class Session;

// The flags that name a user's PyTorch problem. All are empty for a built-in operator.
struct ProblemFiles {
  std::string reference;
  std::string inputs;
  std::string workloads;
  bool backward = false;
};

// Internal: a Python process that has imported PyTorch, and forks workers. The reference and the
// kernel so get a process and an arena each, and a restart, without another import.
class PythonHost {
 public:
  // Starts one, unless `socket` is an inherited descriptor that leads to one, as optest.check's is.
  PythonHost(BackendOptions options, ProblemFiles problem, std::optional<int> socket = {});
  PythonHost(const PythonHost&) = delete;
  PythonHost& operator=(const PythonHost&) = delete;
  ~PythonHost();

  // These throw Error if the worker can't load the user's code.
  std::unique_ptr<Session> start_reference() const;
  // `kernel` is FILE.py[:NAME], or "reference".
  std::unique_ptr<Session> start_kernel(const std::string& kernel) const;

 private:
  std::unique_ptr<Session> start_worker(const char* task, const std::string& kernel) const;

  BackendOptions options_;
  ProblemFiles problem_;
  int socket_ = -1;
  std::unique_ptr<Session> process_;
};

// Of FILE[:NAME].
std::string file_named_in(const std::string& text);

// The backend `kernel:FILE.py[:NAME]`. It starts a host of its own if the options have none.
std::unique_ptr<Backend> make_kernel_backend(const std::string& kernel,
                                             const BackendOptions& options);

}  // namespace optest
