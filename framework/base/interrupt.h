#pragma once

#include <csignal>
#include <exception>

namespace optest {

class Interrupted : public std::exception {};

// While one exists, the first SIGINT or SIGTERM only sets a mark, so that results can be saved.
class InterruptScope {
 public:
  InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  struct sigaction earlier_interrupt_{};
  struct sigaction earlier_termination_{};
};

void throw_if_interrupted();

}  // namespace optest
