#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "optest/io/file.h"
#include "report.pb.h"

// Internal: a run's results reach the disk one by one, in REPORT.journal, until the report itself
// is written. After a line that names the format come records, each with its length and a hash:
// first the report without its cases, then one for each result.

namespace optest {

Path journal_path(const Path& report);

class Journal {
 public:
  // Starts with what `so_far` holds. If that throws Error, an earlier journal is still there.
  Journal(Path report, const pb::Report& so_far);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Throws Error. What was appended before can still be read.
  void append(const pb::CaseResult& result);
  // For when the report has taken its place.
  void discard();

 private:
  Path report_;
  int descriptor_ = -1;
  std::chrono::steady_clock::time_point last_sync_ = std::chrono::steady_clock::now();
  bool synced_ = false;
};

// The results up to the first torn record, as an incomplete report. Nothing if the bytes, which
// may be any, are no journal.
std::optional<pb::Report> parse_journal(std::string_view bytes);

// Throws Error.
pb::Report read_journal(const Path& report);

}  // namespace optest
