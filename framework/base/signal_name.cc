#include "optest/base/signal_name.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

namespace optest {

std::string_view signal_name(int number) {
  // A constant, because workers are also stopped while the program's statics are being destroyed.
  using Entry = std::pair<int, std::string_view>;
  static constexpr auto kNames =
      std::to_array<Entry>({{SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},
                            {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},   {SIGILL, "SIGILL"},
                            {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"},
                            {SIGPOLL, "SIGPOLL"}, {SIGPROF, "SIGPROF"}, {SIGPWR, "SIGPWR"},
                            {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGSTKFLT, "SIGSTKFLT"},
                            {SIGSYS, "SIGSYS"},   {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"},
                            {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}, {SIGVTALRM, "SIGVTALRM"},
                            {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}});
  const auto* found = std::ranges::find(kNames, number, &Entry::first);
  return found != kNames.end() ? found->second : "SIG?";
}

}  // namespace optest
