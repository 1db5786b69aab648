#pragma once

#include <string_view>

#include "optest/backend/backend.h"
#include "report.pb.h"

// Internal: how a case's result gets its status.

namespace optest {

void conclude(pb::CaseResult& result, pb::Status status, std::string_view message);
void fail(pb::CaseResult& result, pb::Failure failure, std::string_view message);
// Of a kernel that did not run to its end.
pb::Failure failure_of(KernelRun::Status status);

// Turns a failure that the contract lists into a skip, and remarks on a listed case that passes.
void apply_known_failures(const Contract& contract, pb::CaseResult& result);

}  // namespace optest
