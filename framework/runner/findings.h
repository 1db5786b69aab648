#pragma once

#include "optest/diagnose/finding.h"
#include "report.pb.h"

namespace optest {

// A result's diagnosis, to and from the report's messages.
void record_findings(const Findings& findings, pb::CaseResult& result);
Findings findings_of(const pb::CaseResult& result);

}  // namespace optest
