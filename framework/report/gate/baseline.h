#pragma once

#include "optest/io/file.h"
#include "report.pb.h"

namespace optest {

// A binary baseline is the whole report. A text one is for review: it keeps only what the gate
// reads, rounded, with a line for each case or group of cases, in the order of their names.
// Throws Error.
void write_baseline(const Path& path, const pb::Report& report);

}  // namespace optest
