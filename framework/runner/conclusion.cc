#include "optest/runner/conclusion.h"

#include "optest/base/quoting.h"
#include "optest/base/text.h"

namespace optest {

void conclude(pb::CaseResult& result, pb::Status status, std::string_view message) {
  result.set_status(status);
  result.set_message(printable(message));
}

void fail(pb::CaseResult& result, pb::Failure failure, std::string_view message) {
  conclude(result, pb::FAILED, message);
  result.set_failure(failure);
}

pb::Failure failure_of(KernelRun::Status status) {
  using enum KernelRun::Status;
  if (status == kCrashed) return pb::CRASHED;
  if (status == kHung) return pb::HUNG;
  if (status == kChangedInput) return pb::CHANGED_INPUT;
  return status == kStrayWrite ? pb::STRAY_WRITE : pb::NO_OUTPUT;
}

void apply_known_failures(const Contract& contract, pb::CaseResult& result) {
  if (result.status() != pb::FAILED && result.status() != pb::PASSED) return;
  for (const KnownFailure& known : contract.known_failures) {
    if (!glob_matches(known.case_glob, result.name())) continue;
    result.set_known_failure(printable(known.reason));
    if (result.status() == pb::FAILED) {
      conclude(result, pb::SKIPPED,
               fmt::format("known failure: {}\n{}", known.reason, result.message()));
    } else {
      conclude(result, pb::PASSED,
               fmt::format("listed as a known failure, but passes ({})", known.reason));
    }
    return;
  }
}

}  // namespace optest
