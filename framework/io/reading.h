#pragma once

#include <string>
#include <string_view>

#include "optest/base/error.h"
#include "optest/io/file.h"

// Internal: for readers that work on a file's bytes, and don't know its path.

namespace optest {

// What read_text makes of these bytes.
std::string decode_text(std::string_view bytes);

// Returns read(), and puts the path before any Error of it.
template <class Read>
auto naming(const Path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace optest
