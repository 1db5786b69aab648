#pragma once

#include "commands.h"
#include "optest/backend/factory.h"
#include "optest/report/gate/gate.h"
#include "optest/runner/suite_runner.h"

// What several commands do with their flags.

namespace optest::cli {

// Loads the paths and selects from them. Selecting nothing is one of the suite's errors.
Suite select_cases(const CaseFlags& flags);
Suite select_cases(Suite suite, const CaseFlags& flags);

void apply(const CaseFlags& flags, RunOptions& options);
// Also checks that the report can be written. `usual` is the contract if the flags name none.
// Returns the baseline backend, if any, which the options then point to.
std::unique_ptr<Backend> apply(const JudgeFlags& flags, const Contract& usual,
                               const BackendOptions& backend_options, RunOptions& options);

// Registers the operators that the flags bring.
BackendOptions prepare(const ForeignFlags& flags);

// The flags that bear on a verdict, as the end of a command.
std::string replay_flags(const JudgeFlags& flags);
std::string replay_flags(const ForeignFlags& flags);

// Appends ` --flag value` to a replay command.
void add_flag(std::string& command, const char* flag, const std::optional<std::string>& value);

// Writes the report if there is a path, prints the last line, and returns the exit code. A run
// with --against is gated here, and its journal goes once a complete report has taken its place.
int finish(const pb::Report& report, const std::optional<std::string>& path, Console& console,
           const GateLimits& limits = {}, Journal* journal = nullptr);

// True, with an error printed, if --against could time none of the cases that passed.
bool complain_if_unpaired(const pb::Report& report, Console& console);

}  // namespace optest::cli
