#include "optest/batch/report_target.h"

#include <unistd.h>

#include "optest/base/error.h"
#include "optest/batch/console.h"

namespace optest {

ReportTarget claim_report(const std::optional<std::string>& named,
                          const std::optional<ShardPlace>& shard) {
  constexpr const char* kUsualReport = "optest-report.pb";
  if (named || shard) {
    const std::string path = named ? *named : path_for_shard(kUsualReport, *shard).string();
    return {path, true, lock_report(path)};
  }
  if (access(".", W_OK) != 0) return {};
  try {
    return {kUsualReport, false, lock_report(kUsualReport)};
  } catch (const Error& error) {
    Console(0, Console::Listing::kAll)
        .note(fmt::format("this run writes no report: {}", error.what()));
    return {};
  }
}

}  // namespace optest
