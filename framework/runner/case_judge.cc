#include "optest/runner/case_judge.h"

#include <algorithm>

#include "optest/diagnose/diagnose.h"
#include "optest/report/record.h"
#include "optest/runner/findings.h"
#include "optest/runner/staged_call.h"
#include "optest/suite/guarded.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

std::vector<Tensor> run_baseline(const Case& test, const Call& call, Backend& baseline) {
  StagedCall staged(test, call, baseline, StagedCall::Output::kDense, kPoisons[0]);
  const KernelRun outcome = baseline.run(staged.request());
  if (outcome.status != KernelRun::Status::kRan) {
    throw Error("the baseline {} failed: {}", baseline.name(), outcome.message);
  }
  return staged.outputs();
}

// Another device's output has its own errors, so our limits stay with our reference.
Verdict judge_beside_foreign(const Call& call, const Tensor& output, const Contract& contract,
                             const JudgeOptions& options) {
  JudgeOptions theirs = options;
  theirs.method = Method::kStaticOnly;
  if (options.method == Method::kStaticOnly) return judge(call, output, contract, theirs);
  Verdict verdict = judge(call, output, contract, {options.method, {}, options.baseline});
  if (theirs.thresholds.empty()) return verdict;
  for (Check& check : judge(call, output, contract, theirs).checks) {
    check.source += ", against its stored output";
    verdict.checks.push_back(std::move(check));
  }
  return verdict;
}

// A golden may be held in a wider type than the output's.
Tensor as_type(const Tensor& golden, DType dtype) {
  if (!golden.present() || golden.dtype() == dtype) return golden;
  return Tensor::from(dtype, golden.shape(), golden.to_doubles());
}

}  // namespace

std::string JudgedOutput::named(const std::string& text) const {
  const Operator& op = *call.signature.op;
  if (op.outputs.empty() || text.empty()) return text;
  return fmt::format("{}: {}", output_phrase(op, index()), text);
}

const JudgedOutput& worst_of(const std::vector<JudgedOutput>& outputs) {
  const auto failed = [](const JudgedOutput& output) { return !output.verdict.passed(); };
  const auto first = std::ranges::find_if(outputs, failed);
  if (first == outputs.end()) {
    return *std::ranges::max_element(
        outputs, {}, [](const JudgedOutput& output) { return output.verdict.metrics.limit_used; });
  }
  // Codes may be wrong only because their scale is.
  const Operator& op = *first->call.signature.op;
  for (const JudgedOutput& other : outputs) {
    if (!op.outputs.empty() && op.outputs[first->index()].given == other.index() && failed(other)) {
      return other;
    }
  }
  return *first;
}

CaseJudge::CaseJudge(const Case& test, const Call& call, const RunOptions& options)
    : test_(test), call_(call), contract_(options.contract) {
  const Method usual = options.baseline != nullptr ? Method::kClassic : Method::kDynamic;
  const Method method = options.method.value_or(test.method.value_or(usual));
  options_.assign(call.signature.output_count(), {method, test.thresholds});
  for (const size_t i : call.signature.present_outputs()) {
    options_[i].golden = load_expected(test, call.signature.for_output(i));
  }
  if (options.baseline == nullptr || !needs_baseline(method)) return;
  const std::vector<Tensor> baselines = run_baseline(test, call, *options.baseline);
  for (size_t i = 0; i < baselines.size(); ++i) options_[i].baseline = baselines[i];
}

std::vector<JudgedOutput> CaseJudge::judge_outputs(const std::vector<Tensor>& outputs) const {
  std::vector<JudgedOutput> judged;
  for (const size_t i : call_.signature.present_outputs()) {
    if (i >= outputs.size() || !outputs[i].present()) continue;
    Call view = call_.for_output(i);
    view.results = outputs;
    Verdict verdict = verdict_on(view, outputs[i]);
    judged.push_back({std::move(view), outputs[i], std::move(verdict)});
  }
  return judged;
}

Verdict CaseJudge::verdict_on(const Call& view, const Tensor& output) const {
  const size_t index = view.signature.output_index;
  JudgeOptions options = options_[index];
  if (test_.expected_is_foreign) return judge_beside_foreign(view, output, contract_, options);
  Verdict verdict = judge(view, output, contract_, options);
  if (verdict.passed() || !is_right_answer_too(index)) return verdict;
  options.golden = {};
  return judge(view, output, contract_, options);
}

// An output that depends on another has several right answers, of which a golden holds just one.
// If the reference accepts that one, the reference can judge the kernel's too.
bool CaseJudge::is_right_answer_too(size_t index) const {
  const Signature& signature = call_.signature;
  if (!options_[index].golden.present() || signature.op->outputs.empty() ||
      !signature.op->outputs[index].given) {
    return false;
  }
  Call view = call_.for_output(index);
  view.results.resize(signature.output_count());
  for (const size_t i : signature.present_outputs()) {
    view.results[i] = as_type(options_[i].golden, signature.output_at(i).dtype);
  }
  return judge(view, view.results[index], contract_).passed();
}

void CaseJudge::record(const std::vector<JudgedOutput>& outputs, pb::CaseResult& result) const {
  const JudgedOutput& worst = worst_of(outputs);
  const auto& [call, tensor, verdict, poison] = worst;
  const Operator& op = *call.signature.op;
  record_verdict(verdict, *result.mutable_accuracy());
  if (!op.outputs.empty()) result.set_output(op.output_name(worst.index()));
  result.clear_outputs();
  for (size_t i = 0; op.outputs.size() > 1 && i < outputs.size(); ++i) {
    pb::OutputResult& entry = *result.add_outputs();
    entry.set_name(op.output_name(outputs[i].index()));
    entry.set_dtype(std::string(name_of(outputs[i].tensor.dtype())));
    entry.set_passed(outputs[i].verdict.passed());
    record_verdict(outputs[i].verdict, *entry.mutable_accuracy());
  }

  // Both of these speak of the reference and its limits.
  const JudgeOptions& options = options_[worst.index()];
  if (!test_.explain || options.method != Method::kDynamic || options.golden.present()) return;
  if (verdict.passed()) {
    const auto copy_passes = [&](const JudgedOutput& output) {
      return copy_would_pass(output.call, output.tensor, contract_, output.verdict);
    };
    result.mutable_accuracy()->set_weak_to_copy(std::ranges::all_of(outputs, copy_passes));
  } else if (options.thresholds.empty() || verdict.counts.wrong > 0) {
    record_findings(diagnose(call, tensor, contract_, poison), result);
  }
}

}  // namespace optest
