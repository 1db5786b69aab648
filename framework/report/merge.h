#pragma once

#include <vector>

#include "optest/io/file.h"
#include "report.pb.h"

namespace optest {

struct ShardReport {
  Path origin;
  pb::Report report;
};

// The report that one run would have given. Throws Error for shards that are missing, doubled,
// incomplete or from different runs.
pb::Report merge_shards(std::vector<ShardReport> shards);

}  // namespace optest
