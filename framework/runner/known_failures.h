#pragma once

#include "optest/accuracy/contract.h"
#include "report.pb.h"

// Internal: applied to a report's entry last, as an observer such as the timer may still fail it.

namespace optest {

// Turns a failure that the contract lists into a skip, and remarks on a listed case that passes.
void apply_known_failures(const Contract& contract, pb::CaseResult& result);

}  // namespace optest
