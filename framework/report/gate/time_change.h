#pragma once

#include <cstddef>
#include <optional>

#include "optest/report/gate/change.h"
#include "report.pb.h"

// Internal: whether measured time has changed. docs/gate.md gives the rule. `tests` is the number
// of cases that are compared, over which the chance of a false alarm is shared out.

namespace optest {

// For two builds that were timed in turn.
std::optional<GateChange> paired_time_change(const pb::Timing& against, const pb::Timing& now,
                                             double margin_percent, size_t tests);

// For two runs on one kind of machine.
std::optional<GateChange> separate_time_change(const pb::Timing& before, const pb::Timing& now,
                                               double margin_percent, size_t tests);

}  // namespace optest
