#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace optest {

// The machine's memory, or less where a container or a batch job is held to less.
int64_t usable_memory_bytes();

// Throws Error if `what`, such as "a tensor", can't have that much.
void require_memory(std::string_view what, int64_t bytes);

// Internal: the least limit of this process's control group and those above it. `root` is "/".
std::optional<int64_t> control_group_memory_limit(const std::filesystem::path& root);

}  // namespace optest
