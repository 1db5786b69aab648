#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "optest/runner/case_runner.h"

// Internal: runs variations of a failing case, until its time is up.

namespace optest {

// How a case failed, without the particulars: a wrong output, or this kind of error.
std::string manner_of(const pb::CaseResult& result);

class Rerunner {
 public:
  enum class Status : uint8_t { kPasses, kFails, kUnknown };
  struct Run {
    Status status = Status::kUnknown;  // also for a case that is invalid or skipped
    pb::CaseResult result;
    Tensor output;  // absent if the kernel gave none
  };
  struct Setting {
    size_t poison = 0;
    int repeats = 1;
    bool explain = false;
  };

  Rerunner(Backend& backend, RunOptions options);

  void allow(double seconds);
  bool has_time() const { return std::chrono::steady_clock::now() < deadline_; }
  uint64_t seed() const { return options_.seed; }

  Run run(Case test, const Setting& setting);
  // With the poison under which the failure shows.
  Status ask(const std::optional<Case>& test) {
    return test ? run(*test, {poison}).status : Status::kUnknown;
  }
  bool passes(const std::optional<Case>& test) { return ask(test) == Status::kPasses; }
  bool fails(const std::optional<Case>& test) { return ask(test) == Status::kFails; }
  // The time that this takes is not counted.
  void restart(const Case& any);

  size_t poison = 0;

 private:
  Backend& backend_;
  RunOptions options_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace optest
