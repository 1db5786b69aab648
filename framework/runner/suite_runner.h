#pragma once

#include <functional>
#include <string>

#include "optest/runner/case_runner.h"
#include "optest/runner/console.h"

namespace optest {

// The shell command that runs one case alone.
using ReplayCommand = std::function<std::string(const Case&)>;

// Runs the cases in order. After Ctrl-C or SIGTERM it stops at the end of the case in hand, and
// the report is marked incomplete; a second signal ends the process.
pb::Report run_suite(const Suite& suite, Backend& backend, const RunOptions& options,
                     const ReplayCommand& replay, Console& console);

}  // namespace optest
