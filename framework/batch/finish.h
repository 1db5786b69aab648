#pragma once

#include <optional>
#include <string>

#include "optest/batch/console.h"
#include "optest/report/gate/gate.h"
#include "optest/report/journal.h"

// Internal: how a command that has results ends.

namespace optest {

// Writes the report if there is a path, prints any advice and the last line, and returns the exit
// code. A run with --against is gated here, and its journal goes once a complete report has taken
// its place.
int finish(pb::Report& report, const std::optional<std::string>& path, Console& console,
           const GateLimits& limits = {}, Journal* journal = nullptr);

// True, with an error printed, if --against could time none of the cases that passed.
bool complain_if_unpaired(const pb::Report& report, Console& console);

}  // namespace optest
