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
pb::Report read_report(const Path& path);

}  // namespace optest
