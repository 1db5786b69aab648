#pragma once

#include <optional>
#include <vector>

#include "optest/diagnose/diagnose.h"
#include "optest/runner/case_runner.h"
#include "optest/runner/result.h"

namespace optest {

// Internal: one output of a run, and what was found in it.
struct JudgedOutput {
  Call call;  // with this output in view
  Tensor tensor;
  Verdict verdict;
  std::optional<std::byte> poison;  // what it held before, if the kernel wrote into it itself
  Tensor golden;                    // that it was judged against in place of the reference, if any
  Diagnosis diagnosis;              // of a failure

  size_t index() const { return call.signature.output_index; }
  // `text`, headed by the output's name where the operator names its outputs.
  std::string named(const std::string& text) const;
};

// The one that a result speaks of: the most severe failure, or else the nearest to its limit.
const JudgedOutput& worst_of(const std::vector<JudgedOutput>& outputs);

// Internal: judges the outputs of one call, by the method and the goldens that its case names.
class CaseJudge {
 public:
  // Runs the baseline backend, if the method needs it. The arguments must outlive this.
  CaseJudge(const Case& test, const Call& call, const RunOptions& options);

  // `outputs` are in the operator's order, and the absent ones are passed over.
  std::vector<JudgedOutput> judge_outputs(const std::vector<Tensor>& outputs) const;
  // Gives each failing output its severity and causes, and the worst element of that severity.
  void diagnose(std::vector<JudgedOutput>& outputs) const;
  // With a failure's diagnosis, or whether a pass is weak.
  void record(const std::vector<JudgedOutput>& outputs, Result& result) const;

 private:
  void judge_output(JudgedOutput& output) const;
  bool explains(const JudgedOutput& output) const;
  bool is_right_answer_too(size_t index) const;

  const Case& test_;
  const Call& call_;
  const Contract& contract_;
  std::vector<JudgeOptions> options_;  // for each output
};

}  // namespace optest
