#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "optest/tensor/storage.h"

// Files as bytes and as text. Every function throws Error, naming the path and the cause.

namespace optest {

using Path = std::filesystem::path;

inline constexpr int64_t kMaxTextFileBytes = int64_t{256} << 20;

// Mapped copy-on-write: the file itself never changes.
std::shared_ptr<Storage> map_file(const Path& path);

// As UTF-8 with \n line ends, from UTF-8 or UTF-16 with or without a byte order mark.
std::string read_text(const Path& path);

// Has `write` fill a temporary file, which then takes the place of `path`. If that fails, what
// was at `path` is still there.
void replace_file(const Path& path, const std::function<void(const Path& temporary)>& write);
void write_file(const Path& path, std::string_view bytes);

// Creates the folder of `path`, and fails now if writing to it would fail later.
void require_writable(const Path& path);

}  // namespace optest
