#pragma once

#include <string_view>

namespace optest {

// Internal: such as "SIGSEGV", or "SIG?" for a signal that doesn't end a process or has no name.
// glibc has a function for this only from 2.32 on.
std::string_view signal_name(int number);

}  // namespace optest
