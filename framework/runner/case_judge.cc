#include "optest/runner/case_judge.h"

#include "optest/diagnose/diagnose.h"
#include "optest/report/record.h"
#include "optest/runner/findings.h"
#include "optest/runner/staged_call.h"
#include "optest/suite/guarded.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

Tensor run_baseline(const Case& test, const Call& call, Backend& baseline) {
  StagedCall staged(test, call, baseline, StagedCall::Output::kDense, kPoisons[0]);
  const KernelRun outcome = baseline.run(staged.request());
  if (outcome.status != KernelRun::Status::kRan) {
    throw Error("the baseline {} failed: {}", baseline.name(), outcome.message);
  }
  return staged.output();
}

}  // namespace

CaseJudge::CaseJudge(const Case& test, const Call& call, const RunOptions& options)
    : test_(test), call_(call), contract_(options.contract) {
  const Method usual = options.baseline != nullptr ? Method::kClassic : Method::kDynamic;
  options_ = {options.method.value_or(test.method.value_or(usual)), test.thresholds};
  options_.golden = load_expected(test, call.signature);
  if (options.baseline != nullptr && needs_baseline(options_.method)) {
    options_.baseline = run_baseline(test, call, *options.baseline);
  }
}

Verdict CaseJudge::verdict_on(const Tensor& output) const {
  if (!test_.expected_is_foreign) return judge(call_, output, contract_, options_);
  // Another device's output has its own errors, so our limits stay with our reference.
  JudgeOptions theirs = options_;
  theirs.method = Method::kStaticOnly;
  if (options_.method == Method::kStaticOnly) return judge(call_, output, contract_, theirs);
  Verdict verdict = judge(call_, output, contract_, {options_.method, {}, options_.baseline});
  if (theirs.thresholds.empty()) return verdict;
  for (Check& check : judge(call_, output, contract_, theirs).checks) {
    check.source += ", against its stored output";
    verdict.checks.push_back(std::move(check));
  }
  return verdict;
}

void CaseJudge::record(const Verdict& verdict, const Tensor& output,
                       std::optional<std::byte> poison, pb::CaseResult& result) const {
  record_verdict(verdict, *result.mutable_accuracy());
  // Both of these speak of the reference and its limits.
  if (!test_.explain || options_.method != Method::kDynamic || options_.golden.present()) return;
  if (verdict.passed()) {
    result.mutable_accuracy()->set_weak_to_copy(copy_would_pass(call_, output, contract_, verdict));
  } else if (options_.thresholds.empty() || verdict.counts.wrong > 0) {
    record_findings(diagnose(call_, output, contract_, poison), result);
  }
}

}  // namespace optest
