#pragma once

#include <sys/types.h>

#include <string>

namespace optest {

// Internal: the Python process of a script. Unlike a worker, it has our terminal and our signals.
class ModelProcess {
 public:
  // Throws Error if the interpreter can't be started.
  explicit ModelProcess(const std::string& python);
  ModelProcess(const ModelProcess&) = delete;
  ModelProcess& operator=(const ModelProcess&) = delete;
  ~ModelProcess() { stop(); }

  // Ours to close.
  int socket() const { return socket_; }
  // These return its status, as waitpid gives it. `stop` first gives it a moment to end by itself.
  int wait();
  int stop();

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
  int status_ = 0;
};

}  // namespace optest
