#pragma once

#include "optest/audit/aten_tracer.h"
#include "optest/audit/call_stream.h"
#include "optest/runner/case_runner.h"

namespace optest {

// Internal: judges what a call gave, from the inputs that it really got. `name` is the result's.
// Throws Unsupported, with the reason, if it can't be judged.
pb::CaseResult judge_recorded(RecordedCall& call, const std::string& name, AtenTracer& tracer,
                              const RunOptions& options);

// For a call that gave no output to judge.
pb::CaseResult failed_call(const std::string& name, pb::Failure how, const std::string& message);

}  // namespace optest
