#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "optest/suite/case.h"

// Splitting one run between processes that never talk to each other.

namespace optest {

struct ShardPlace {
  uint32_t index = 0;
  uint32_t count = 1;

  // "I/N". Throws Error.
  static ShardPlace parse(std::string_view text);
  bool operator==(const ShardPlace&) const = default;
};

// Nothing for a variable that is not set.
using Environment = std::function<std::optional<std::string>(const char* name)>;

// The place that Slurm or an MPI launcher gave this process. Throws Error if neither did.
ShardPlace place_from_launcher(const Environment& environment);

// This process's place among the launcher's tasks on this machine, if it was given one.
std::optional<int> local_rank_from_launcher(const Environment& environment);

// What running a case takes, in the bytes that could be moved meanwhile. It depends on the case
// alone, and so is the same on every machine.
int64_t estimated_cost(const Case& test, int64_t max_elements);

// The positions of the cases that fall to this shard, rising. The costliest case goes first, each
// to the shard that has least so far.
std::vector<uint32_t> positions_of_shard(const std::vector<int64_t>& costs, ShardPlace place);

// "r.pb" becomes "r.shard-0-of-4.pb".
Path path_for_shard(const Path& path, ShardPlace place);

}  // namespace optest
