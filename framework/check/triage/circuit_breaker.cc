#include "optest/check/triage/circuit_breaker.h"

#include <algorithm>

#include "optest/check/generate/generate.h"

namespace optest {

std::string CircuitBreaker::reason_to_skip(const Case& test, const pb::Report& so_far) {
  constexpr int kMostHangs = 5;
  constexpr int kMostCrashes = 20;
  for (; counted_ < so_far.cases_size(); ++counted_) {
    const pb::CaseResult& result = so_far.cases(counted_);
    // A known failure is a skip, and must not cost the others their verdicts.
    if (result.status() != pb::FAILED) continue;
    if (result.failure() == pb::HUNG) ++by_operator_[result.op()].hangs;
    if (result.failure() == pb::CRASHED) ++by_operator_[result.op()].crashes;
  }
  const auto [hangs, crashes] = by_operator_[test.op->name];
  const bool crossed = std::ranges::count(test.tags, kCrossedTag) > 0;
  if (hangs >= (crossed ? 1 : kMostHangs)) return "the kernel hung in earlier cases";
  return crossed && crashes >= kMostCrashes ? "the kernel crashed in many earlier cases" : "";
}

}  // namespace optest
