#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "optest/runner/evaluate.h"

// Internal: runs variations of one failing case within a time budget, and says whether each still
// has that failure.

namespace optest {

class Rerunner {
 public:
  enum class Status : uint8_t { kPasses, kFails, kUnknown };
  struct Run {
    Status status = Status::kUnknown;  // also for a case that is invalid or skipped
    Result result;
    Tensor output;  // the worst one; absent if the kernel gave none
  };
  struct Setting {
    size_t poison = 0;
    int repeats = 1;
    bool explain = false;
  };

  Rerunner(Backend& backend, RunOptions options);

  // Starts a new budget.
  void allow(double seconds);
  bool has_time() const { return std::chrono::steady_clock::now() < deadline_; }
  uint64_t seed() const { return options_.seed; }

  // Makes this the failure that the functions below ask about.
  void follow(const Result& failure);

  // Any failure counts here. Nothing is run once the budget is spent.
  Run run(Case test, const Setting& setting);
  // kFails if the output that is followed fails with the same severity. kPasses if it passes, or if
  // only a clearly lesser failure is left, which then has another cause.
  Status ask(const std::optional<Case>& test);
  bool passes(const std::optional<Case>& test) { return ask(test) == Status::kPasses; }
  bool fails(const std::optional<Case>& test) { return ask(test) == Status::kFails; }
  // Whether a run fails as the followed case does: in the same way, output and severity.
  bool reproduces(const Run& run) const;
  // Whether `ask` has passed over some other failure since `follow`.
  bool passed_over_a_failure() const { return passed_over_; }

  // Gives the kernel a fresh process, in which `any` can run. The budget stands still meanwhile.
  void restart(const Case& any);

  size_t poison = 0;  // which of kPoisons shows the failure; `ask` uses it

 private:
  Severity followed_severity(const Result& result) const;

  Backend& backend_;
  RunOptions options_;
  std::chrono::steady_clock::time_point deadline_;
  Result followed_;
  bool passed_over_ = false;
};

}  // namespace optest
