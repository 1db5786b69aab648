#pragma once

#include <memory>
#include <optional>
#include <string>

#include "optest/batch/shard.h"
#include "optest/report/report_lock.h"

namespace optest {

// Internal: where a run's report goes.
struct ReportTarget {
  std::optional<std::string> path;  // none if the run writes no report
  bool wanted = false;              // by the user, or by `merge`; otherwise it is the usual one
  std::unique_ptr<ReportLock> lock;
};

// Throws Error if a wanted report can't go there. The usual one never fails a run: in a read-only
// folder, or while another run is writing it, this run goes without.
ReportTarget claim_report(const std::optional<std::string>& named,
                          const std::optional<ShardPlace>& shard);

}  // namespace optest
