#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

// Internal: a child process that answers one line with another. It keeps a foreign kernel's
// accidents away from the run, and is no sandbox.

namespace optest {

// The descriptors that a worker starts with.
inline constexpr int kWorkerChannel = 3;
inline constexpr int kWorkerArena = 4;

// How a process ended, from the status that waitpid gave: "exited with code 1".
std::string fate_text(int status);

class Worker {
 public:
  // Throws Error if the program can't be started. However this process ends, the worker and
  // its process group end with it.
  Worker(const std::vector<std::string>& command, int arena_descriptor);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  struct Reply {
    std::optional<std::string> line;  // none if the worker is gone, and of no further use
    std::string fate;                 // then, what became of it
    bool timed_out = false;
    std::string printed;  // what it wrote meanwhile, cut short
  };
  Reply exchange(const std::string& line, double timeout_seconds);
  // Suspends the worker and all that it started, and waits until it is still; or lets them go on.
  void hold(bool still) const;

 private:
  bool drain_printed(std::string& printed) const;
  // Ends the worker and all that it started, and returns how it had ended.
  std::string stop();

  pid_t pid_ = -1;
  int channel_ = -1;
  int printed_ = -1;
  int lifeline_ = -1;
};

}  // namespace optest
