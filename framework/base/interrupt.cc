#include "optest/base/interrupt.h"

#include <atomic>

namespace optest {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

InterruptScope::InterruptScope() {
  interrupted = false;
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, &earlier_interrupt_);
  sigaction(SIGTERM, &action, &earlier_termination_);
}

InterruptScope::~InterruptScope() {
  sigaction(SIGINT, &earlier_interrupt_, nullptr);
  sigaction(SIGTERM, &earlier_termination_, nullptr);
}

void throw_if_interrupted() {
  if (interrupted) throw Interrupted();
}

}  // namespace optest
