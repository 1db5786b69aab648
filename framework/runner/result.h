#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "optest/backend/backend.h"
#include "optest/diagnose/finding.h"
#include "optest/diagnose/severity.h"
#include "optest/judge/verdict.h"

// Internal: what came of one case. The runner and `check` work on this; result_proto.h turns it
// into the report's message, and back.

namespace optest {

struct OutputResult {
  std::string name;
  std::string dtype;
  Verdict verdict;
  Severity severity = Severity::kNone;
};

struct Result {
  enum class Status : uint8_t { kPassed, kFailed, kSkipped, kInvalid };
  // report.proto describes these.
  enum class Failure : uint8_t {
    kNone,
    kWrongOutput,
    kStrayWrite,
    kChangedInput,
    kNoOutput,
    kHung,
    kNotRefused,
    kCrashed,
  };

  std::string name;
  std::string op;
  std::string dtype;
  std::string replay;  // a shell command; the runner does not know it

  Status status = Status::kInvalid;
  std::string message;  // why it did not pass, or a remark on a pass
  std::vector<std::string> notes;
  std::vector<std::string> checks;  // in force besides accuracy

  // Of a failure.
  Failure failure = Failure::kNone;
  Severity severity = Severity::kNone;
  std::string error_type;  // the exception's class, the signal or the model's fault, if known
  Findings findings;
  std::string diagnosis_note;  // why the search for causes was cut short, if it was

  // Of a kernel that ran.
  std::string output;              // the worst, if the operator names its outputs
  std::optional<Verdict> verdict;  // on that output
  bool weak_to_copy = false;
  std::vector<OutputResult> outputs;  // only if the operator has several
  std::optional<Signature> signature;
  std::shared_ptr<const MadeCall> made;  // owns the operator of `signature`, for a recipe
  std::optional<ModelledRun> modelled;
  std::optional<double> device_seconds;

  bool failed() const { return status == Status::kFailed; }
  void conclude(Status conclusion, std::string why);
  // A wrong output keeps the severity that its diagnosis gave it.
  void fail(Failure how, std::string why);
  // For a kernel that did not run to its end.
  void fail(const KernelRun& run);

  // Whether both fail in one way, the particulars aside: a wrong output, or one type of error.
  bool fails_like(const Result& other) const {
    return failure == other.failure && error_type == other.error_type;
  }
  // How far past its limit the worst element is. Infinite where there is no such measure.
  double times_over_limit() const;
};

}  // namespace optest
