#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optest/base/error.h"
#include "optest/io/file.h"
#include "optest/tensor/tensor.h"

// Internal: for readers that work on a file's bytes, and don't know its path.

namespace optest {

// What read_text makes of these bytes.
std::string decode_text(std::string_view bytes);

// Throws Error for a file that was written by a later release.
void require_known_version(int64_t version, int64_t newest);

// Returns read(), and puts the path before any Error of it.
template <class Read>
auto naming(const Path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

// The type that two opaque bytes stand for, and the note that says so if it was assumed.
DType opaque_pair_type(const std::optional<DType>& hint, std::string& note);

// Throws the Error that says how to convert one of PyTorch's files.
[[noreturn]] void refuse_pickle(const std::string& file_name);

// Opens a .pt file, which takes Python. Unset unless a higher layer has set it.
using PtFileReader = std::function<Tensor(const Path& path, const std::string& name)>;
PtFileReader& pt_file_reader();

// The one of `names` that is asked for; `wanted` may be empty if there is only one.
std::string choose_name(const std::vector<std::string>& names, const std::string& wanted);

}  // namespace optest
