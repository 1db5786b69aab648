#pragma once

#include "optest/runner/result.h"
#include "optest/suite/case.h"
#include "report.pb.h"

// Internal: a result as the report holds it.

namespace optest {

pb::CaseResult to_proto(const Case& test, const Result& result);
// Writes only the severity and the causes, which `check` adds to after a run.
void record_diagnosis(const Result& result, pb::CaseResult& entry);

// How the case ended and why, with the worst output's counts and worst element. Figures of accuracy
// and speed are left out.
Result from_proto(const pb::CaseResult& entry);

pb::Severity to_proto(Severity severity);

}  // namespace optest
