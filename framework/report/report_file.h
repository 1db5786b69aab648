#pragma once

#include <cstdint>

#include "optest/io/file.h"
#include "report.pb.h"

// Reports on disk: binary for .pb, and text for .textproto. These throw Error.

namespace optest {

inline constexpr uint32_t kReportFormatVersion = 1;

// For before a run, whose results would otherwise be lost to a bad path.
void check_report_path(const Path& path);

void write_report(const Path& path, const pb::Report& report);
// Where the last run towards that path never got to write it, this gives what its journal holds.
// Fields that a later release added are passed over.
pb::Report read_report(const Path& path);

// Whether `read_report` has anything to read.
bool report_exists(const Path& path);
bool is_text_report(const Path& path);
// Throws, naming `origin`, unless this release can read the report and its cases make sense.
void require_sound(const pb::Report& report, const Path& origin);
// Throws, saying how to finish the run, if it was cut short.
void require_complete(const pb::Report& report, const Path& origin);

}  // namespace optest
