#pragma once

#include <sys/types.h>

#include <memory>

#include "optest/io/file.h"

// Internal: REPORT.pending, an empty file that a command holds a lock on until it has written
// REPORT. It keeps a second run away from the report and its journal. If the command ends without
// writing, the file stays, and tells `gate` and `merge` that REPORT is left from an earlier run.
// Being empty, it can be made on a full disk too.

namespace optest {

class ReportLock {
 public:
  // Throws Error if another process holds it. Where the file can't be made or locked, as on some
  // network file systems, the command goes on without.
  explicit ReportLock(Path report);
  ReportLock(const ReportLock&) = delete;
  ReportLock& operator=(const ReportLock&) = delete;
  ~ReportLock();

 private:
  Path report_;
  int descriptor_ = -1;
  ino_t earlier_inode_ = 0;  // of the report that was there before; 0 for none
};

// Throws Error if a report may not be written there, or another run is writing it.
std::unique_ptr<ReportLock> lock_report(const Path& report);

// Throws Error if a later command set out to replace the report, and has not done so.
void require_fresh(const Path& report);

}  // namespace optest
