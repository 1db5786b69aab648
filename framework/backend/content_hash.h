#pragma once

#include <cstdint>
#include <string_view>

namespace optest {

// Internal: XXH3, for whole tensors and files. It is the same on every machine, and far faster
// than stable_hash, which case names and seeds are built from.
uint64_t content_hash(std::string_view bytes);

}  // namespace optest
