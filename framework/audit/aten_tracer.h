#pragma once

#include <memory>

#include "optest/backend/factory.h"
#include "optest/problem/traced_call.h"

// Internal: the worker that derives the limits of an ATen call. The task `trace` has an `op`,
// `attributes`, `inputs` and a `contract`, and its reply describes the outputs' arrays, which the
// task `fetch` then copies into the arena.

namespace optest {

class AtenTracer : public CallMaker {
 public:
  // The worker starts when it is first needed.
  explicit AtenTracer(BackendOptions options);
  AtenTracer(const AtenTracer&) = delete;
  AtenTracer& operator=(const AtenTracer&) = delete;
  ~AtenTracer() override;

  // `test` has its inputs stored, and the result has only outputs. Throws Unsupported if there are
  // no limits, and Error for a call that a case may not make.
  TracedCall trace(const Case& test, const Contract& contract);

  // A saved case, for PyTorch to run. It has a built-in operator's limits where there is one.
  MadeCase make(const Case& test, uint64_t seed, const Contract& contract) override;

 private:
  BackendOptions options_;
  std::unique_ptr<Session> session_;
};

// That of its first float input, or else of its first input, or else of its attribute `dtype`.
DType data_type_of(const Case& test);

// `test` has its inputs stored, and `limits` has only outputs.
MadeCase with_limits(const Case& test, TracedCall limits, std::string description = "");

}  // namespace optest
