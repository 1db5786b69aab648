#pragma once

#include <optional>

#include "optest/runner/evaluate.h"

namespace optest {

// Internal: one run of a case, kept so that its outputs can be judged under other contracts.
class KeptRun {
 public:
  // Runs the case. Nothing, if the kernel gave no output.
  static std::optional<KeptRun> of(const Case& test, Backend& backend, const RunOptions& options);

  const Case& test() const { return *test_; }
  // `results` holds the outputs.
  const Call& call() const { return call_; }
  // Under the run's own contract, and with causes.
  const Result& result() const { return result_; }
  // Without causes.
  Result under(const Contract& contract) const;

 private:
  KeptRun(const Case& test, Backend& backend, const RunOptions& options)
      : test_(&test), backend_(&backend), options_(&options) {}

  const Case* test_;
  Backend* backend_;
  const RunOptions* options_;
  Call call_;
  Result result_;
};

}  // namespace optest
