#pragma once

#include <cstdint>
#include <optional>

#include "optest/backend/backend.h"
#include "optest/report/trace.h"
#include "optest/suite/case.h"
#include "report.pb.h"

namespace optest {

struct RunOptions {
  uint64_t seed = 0;
  Contract contract;
  std::optional<Method> method;  // in place of each case's own
  int64_t max_elements = INT64_MAX;
  // Each is judged. If unset, a foreign kernel runs once with each poison, and the model once.
  std::optional<int> repeats;
  Backend* baseline = nullptr;  // in place of each operator's plain implementation
  Trace* trace = nullptr;
};

// Makes the inputs, runs the kernel and judges it. Whatever goes wrong ends up in the result.
pb::CaseResult run_case(const Case& test, Backend& backend, const RunOptions& options);

}  // namespace optest
