#include "optest/runner/case_judge.h"

#include <algorithm>

#include "optest/op/made_call.h"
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
  const auto severity = [](const JudgedOutput& output) { return output.diagnosis.severity; };
  const auto first = std::ranges::max_element(outputs, {}, severity);
  if (severity(*first) == Severity::kNone) {
    return *std::ranges::max_element(
        outputs, {}, [](const JudgedOutput& output) { return output.verdict.metrics.limit_used; });
  }
  // Codes may be wrong only because their scale is.
  const Operator& op = *first->call.signature.op;
  for (const JudgedOutput& other : outputs) {
    if (!op.outputs.empty() && op.outputs[first->index()].given == other.index() &&
        severity(other) == severity(*first)) {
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
    judged.push_back({std::move(view), outputs[i]});
    judge_output(judged.back());
  }
  return judged;
}

void CaseJudge::judge_output(JudgedOutput& output) const {
  JudgeOptions options = options_[output.index()];
  if (test_.expected_is_foreign) {
    output.verdict = judge_beside_foreign(output.call, output.tensor, contract_, options);
    return;
  }
  output.verdict = judge(output.call, output.tensor, contract_, options);
  if (!output.verdict.passed() && is_right_answer_too(output.index())) {
    options.golden = {};
    output.verdict = judge(output.call, output.tensor, contract_, options);
  }
  if (call_.made && options.method == Method::kDynamic) {
    call_.made->add_checks(output.index(), output.tensor, contract_, output.verdict);
  }
  output.golden = options.golden;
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

// Causes and weakness make sense only against our own reference, and not a golden or a baseline.
bool CaseJudge::explains(const JudgedOutput& output) const {
  const JudgeOptions& options = options_[output.index()];
  return test_.explain && options.method == Method::kDynamic && !options.golden.present();
}

void CaseJudge::diagnose(std::vector<JudgedOutput>& outputs) const {
  for (JudgedOutput& output : outputs) {
    Verdict& verdict = output.verdict;
    if (verdict.passed()) continue;
    const JudgeOptions& options = options_[output.index()];
    const bool missed_limit = options.method == Method::kDynamic && verdict.counts.wrong > 0;
    const bool find_causes = explains(output) && (options.thresholds.empty() || missed_limit);
    output.diagnosis = optest::diagnose(output.call, output.tensor, contract_, verdict,
                                        {output.poison, output.golden, find_causes});
    if (missed_limit && output.diagnosis.worst) verdict.worst = output.diagnosis.worst;
  }
}

void CaseJudge::record(const std::vector<JudgedOutput>& outputs, Result& result) const {
  const JudgedOutput& worst = worst_of(outputs);
  const Operator& op = *call_.signature.op;
  result.verdict = worst.verdict;
  result.severity = worst.diagnosis.severity;
  result.findings = worst.diagnosis.findings;
  result.diagnosis_note = worst.diagnosis.note;
  if (!op.outputs.empty()) result.output = op.output_name(worst.index());
  result.outputs.clear();
  for (size_t i = 0; op.outputs.size() > 1 && i < outputs.size(); ++i) {
    const JudgedOutput& output = outputs[i];
    result.outputs.push_back({op.output_name(output.index()),
                              std::string(name_of(output.tensor.dtype())), output.verdict,
                              output.diagnosis.severity});
  }
  const auto copy_passes = [&](const JudgedOutput& output) {
    return copy_would_pass(output.call, output.tensor, contract_, output.verdict);
  };
  result.weak_to_copy =
      worst.verdict.passed() && explains(worst) && std::ranges::all_of(outputs, copy_passes);
}

}  // namespace optest
