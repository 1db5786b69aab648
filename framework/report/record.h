#pragma once

#include <cstdint>
#include <string>

#include "optest/backend/backend.h"
#include "optest/judge/verdict.h"
#include "optest/op/operator.h"
#include "report.pb.h"

// Writes what the other layers found into a report's messages.

namespace optest {

void record_verdict(const Verdict& verdict, pb::Accuracy& accuracy);
void record_work(const Signature& signature, const std::optional<ModelledRun>& modelled,
                 pb::CaseResult& result);
void record_run(const std::string& backend, const Contract& contract, uint64_t seed, pb::Run& run);
// Tells two chips of one name apart.
std::string digest_of(const npu::Chip& chip);

}  // namespace optest
