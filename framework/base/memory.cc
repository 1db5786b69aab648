#include "optest/base/memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "optest/base/error.h"

namespace optest {

std::optional<int64_t> control_group_memory_limit(const std::filesystem::path& root) {
  std::optional<int64_t> least;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is ID:CONTROLLERS:PATH, and version 2 names no controller.
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const std::filesystem::path mount = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    const std::filesystem::path own = line.substr(line.find(':', line.find(':') + 1) + 1);
    for (std::filesystem::path group = own.relative_path();; group = group.parent_path()) {
      // "max", which is no number, stands for no limit.
      std::ifstream file(mount / group / (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (int64_t limit = 0; file >> limit) least = std::min(limit, least.value_or(limit));
      if (group.empty()) break;
    }
  }
  return least;
}

int64_t usable_memory_bytes() {
  static const int64_t bytes =
      std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                        control_group_memory_limit("/").value_or(INT64_MAX));
  return bytes;
}

void require_memory(std::string_view what, int64_t bytes) {
  if (bytes <= usable_memory_bytes()) return;
  throw Error("{} needs {} bytes, but this machine has {}; --max-elements skips such cases", what,
              bytes, usable_memory_bytes());
}

}  // namespace optest
