#pragma once

#include "commands.h"
#include "optest/backend/factory.h"
#include "optest/batch/suite_runner.h"

// Turns the flags that several commands share into cases and options.

namespace optest::cli {

// Loads the paths and selects from them. Selecting nothing is one of the suite's errors.
Suite select_cases(const CaseFlags& flags);
Suite select_cases(Suite suite, const CaseFlags& flags);

void apply(const CaseFlags& flags, RunOptions& options);
// `usual` is the contract if the flags name none.
// Returns the baseline backend, if any, which the options then point to.
std::unique_ptr<Backend> apply(const JudgeFlags& flags, const Contract& usual,
                               const BackendOptions& backend_options, RunOptions& options);

// The least severity that fails the run; unspecified if any does.
pb::Severity least_failing(const JudgeFlags& flags);

// From the text of --device: an index, a name such as "cuda", or both, as in "npu:1".
void set_device(const std::string& text, ForeignFlags& flags);

// Registers the operators that the flags bring.
BackendOptions prepare(const ForeignFlags& flags);

}  // namespace optest::cli
