#include "optest/report/report_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "optest/base/error.h"
#include "optest/report/report_file.h"

namespace optest {
namespace {

Path pending_path(const Path& report) { return report.string() + ".pending"; }

// 0 unless it is a regular file.
ino_t inode_of(const Path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

bool was_unlinked(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && status.st_nlink == 0;
}

}  // namespace

ReportLock::ReportLock(Path report) : report_(std::move(report)) {
  // A run that is just ending may remove the file between our opening and locking it.
  do {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open(pending_path(report_).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) return;
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(descriptor_);
      throw Error("{}: another run is writing it; give this one its own --report",
                  report_.string());
    }
  } while (was_unlinked(descriptor_));
  futimens(descriptor_, nullptr);
  earlier_inode_ = inode_of(report_);
}

ReportLock::~ReportLock() {
  if (descriptor_ < 0) return;
  // A report is written beside the earlier one and then renamed, so it has another inode.
  const bool stale = earlier_inode_ != 0 && inode_of(report_) == earlier_inode_;
  if (!stale) unlink(pending_path(report_).c_str());
  close(descriptor_);
}

std::unique_ptr<ReportLock> lock_report(const Path& report) {
  check_report_path(report);
  return std::make_unique<ReportLock>(report);
}

void require_fresh(const Path& report) {
  std::error_code no_mark;
  std::error_code no_report;
  const auto begun = std::filesystem::last_write_time(pending_path(report), no_mark);
  const auto written = std::filesystem::last_write_time(report, no_report);
  if (no_mark || no_report || begun < written) return;
  throw Error(
      "{}: is from an earlier run, as the last one towards it wrote none; remove {} to use "
      "it all the same",
      report.string(), pending_path(report).string());
}

}  // namespace optest
