#include "optest/base/interrupt.h"

#include <atomic>

namespace optest {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<bool> terminated = false;

}  // namespace

InterruptScope::InterruptScope() {
  interrupted = false;
  struct sigaction action{};
  action.sa_handler = [](int number) {
    interrupted = true;
    if (number == SIGTERM) terminated = true;
  };
  // A second Ctrl-C ends the process. A second SIGTERM does not: `timeout` and job schedulers often
  // send two at once, and follow up with SIGKILL.
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, &earlier_interrupt_);
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, &earlier_termination_);
}

InterruptScope::~InterruptScope() {
  sigaction(SIGINT, &earlier_interrupt_, nullptr);
  // After a SIGTERM the process is on its way out, and has yet to write its report.
  if (!terminated) sigaction(SIGTERM, &earlier_termination_, nullptr);
}

void throw_if_interrupted() {
  if (interrupted) throw Interrupted();
}

}  // namespace optest
