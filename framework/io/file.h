#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "optest/base/error.h"
#include "optest/tensor/storage.h"

// Files as bytes and as text. Every function throws Error, naming the path and the cause, and may
// be called from several threads at once.

namespace optest {

using Path = std::filesystem::path;

// Even as UTF-16 turned to UTF-8, that stays under the 2 GiB which protobuf can parse.
inline constexpr int64_t kMaxTextFileBytes = int64_t{1} << 30;

// Returns read(), and puts the path before any Error of it.
template <class Read>
auto naming(const Path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

// Mapped copy-on-write: the file itself never changes.
std::shared_ptr<Storage> map_file(const Path& path);

std::string read_bytes(const Path& path);

// As UTF-8 with \n line ends, from UTF-8 or UTF-16 with or without a byte order mark.
std::string read_text(const Path& path);
// The same for bytes in memory. Its errors name no path.
std::string decode_text(std::string_view bytes);

// Has `write` fill a temporary file, which then takes the place of `path`. If that fails, what
// was at `path` is still there.
void replace_file(const Path& path, const std::function<void(const Path& temporary)>& write);
void write_file(const Path& path, std::string_view bytes);

// Creates the folder of `path`, and fails now if writing to it would fail later.
void require_writable(const Path& path);

}  // namespace optest
