#pragma once

#include <optional>
#include <string>

#include "optest/io/file.h"
#include "optest/op/call.h"

namespace optest {

// Internal: the folder through which one case goes to a device elsewhere, and its outputs come
// back.
class ExchangeFolder {
 public:
  ExchangeFolder(const Path& root, const std::string& case_name);

  const Path& path() const { return path_; }
  // STEM.npy, STEM.bin or the like. Throws Error if there are several.
  std::optional<Path> find_output(const std::string& stem) const;

  // Notes which inputs the folder now holds, and that any output already there predates them.
  void stamp(const Call& call) const;
  // Why the output can't belong to this call, if that can be known.
  std::optional<std::string> staleness(const Call& call, const Path& output) const;

 private:
  Path path_;
};

}  // namespace optest
