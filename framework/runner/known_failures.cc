#include "optest/runner/known_failures.h"

#include <fmt/format.h>

#include <algorithm>

#include "optest/base/quoting.h"
#include "optest/base/text.h"

namespace optest {
namespace {

bool is_of_kind(const pb::CaseResult& result, KnownFailure::Kind kind) {
  using enum KnownFailure::Kind;
  const pb::Failure failure = result.failure();
  const bool by_convention = failure == pb::WRONG_OUTPUT && result.severity() == pb::CONVENTION;
  switch (kind) {
    case kWrong:
      return failure == pb::WRONG_OUTPUT;
    case kImprecise:
      return by_convention || (failure == pb::WRONG_OUTPUT && result.severity() == pb::IMPRECISE);
    case kConvention:
      return by_convention;
    case kNotRefused:
      return failure == pb::NOT_REFUSED;
    case kError:
      return failure == pb::NO_OUTPUT;
    case kCrash:
      return failure == pb::CRASHED;
    case kHang:
      return failure == pb::HUNG;
    case kStrayWrite:
      return failure == pb::STRAY_WRITE;
    case kChangedInput:
      return failure == pb::CHANGED_INPUT;
  }
  return false;
}

bool excuses(const KnownFailure& known, const pb::CaseResult& result) {
  using enum KnownFailure::Kind;
  // What may have harmed memory or the device is excused only by name.
  static const std::vector unless_named = {kWrong, kNotRefused, kError};
  return std::ranges::any_of(known.kinds.empty() ? unless_named : known.kinds,
                             [&](KnownFailure::Kind kind) { return is_of_kind(result, kind); });
}

void conclude(pb::CaseResult& result, pb::Status status, std::string_view message) {
  result.set_status(status);
  result.set_message(printable(message));
}

}  // namespace

void apply_known_failures(const Contract& contract, pb::CaseResult& result) {
  if (result.status() != pb::FAILED && result.status() != pb::PASSED) return;
  bool listed = false;
  for (const KnownFailure& known : contract.known_failures) {
    if (!glob_matches(known.case_glob, result.name())) continue;
    if (result.status() == pb::FAILED && !excuses(known, result)) {
      listed = true;
      continue;
    }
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
  if (listed) {
    *result.mutable_message() +=
        "\nthe contract lists this case, but for another `kind` of failure";
  }
}

}  // namespace optest
