#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "optest/backend/backend.h"
#include "optest/report/trace.h"
#include "optest/suite/case.h"
#include "report.pb.h"

namespace optest {

// A legal call that has been judged, while its tensors still exist. Of several outputs, the worst
// is in view, and `call.results` has them all.
struct JudgedCall {
  const Case& test;
  const Call& call;
  const Contract& contract;
  const Tensor& output;        // of the last run, which is the failing one if any failed
  Backend* backend = nullptr;  // null for an output that came from a file
};

// Sees the result with its status set, and may add to it.
using CallObserver = std::function<void(const JudgedCall&, pb::CaseResult&)>;

// Their first released names.
using Trial = JudgedCall;
using TrialObserver = CallObserver;

struct RunOptions {
  uint64_t seed = 0;
  Contract contract;
  std::optional<Method> method;  // in place of each case's own
  int64_t max_elements = INT64_MAX;
  // Each is judged. If unset, the backend says how many.
  std::optional<int> repeats;
  // In place of each operator's plain implementation. It makes classic the usual method.
  Backend* baseline = nullptr;
  Trace* trace = nullptr;
  std::vector<CallObserver> observers;
  size_t first_poison = 0;  // which of the poisons the first run gets
  // Internal: set for a backend that runs ATen operators. Any other gets built-in ones instead.
  CallMaker* aten_maker = nullptr;
};

// Makes the inputs, runs the kernel and judges it. Whatever goes wrong ends up in the result.
pb::CaseResult run_case(const Case& test, Backend& backend, const RunOptions& options);

// The same for an output that exists already.
pb::CaseResult judge_stored_output(const Case& test, const Call& call, const Tensor& output,
                                   const RunOptions& options);
// And for several, in the operator's order. An optional one may be absent.
pb::CaseResult judge_stored_outputs(const Case& test, const Call& call,
                                    const std::vector<Tensor>& outputs, const RunOptions& options);

}  // namespace optest
