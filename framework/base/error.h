#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace optest {

// A fault in the call or its files, as opposed to a wrong kernel. It ends as exit code 2.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

// Something well formed that can't be run here. The case is skipped, with this reason.
class Unsupported : public std::runtime_error {
 public:
  template <class... Args>
  explicit Unsupported(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

inline std::string system_reason(int error = errno) {
  return std::generic_category().message(error);
}

}  // namespace optest
