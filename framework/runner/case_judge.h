#pragma once

#include <optional>

#include "optest/runner/case_runner.h"

namespace optest {

// Internal: judges the outputs of one call, by the method and the goldens that its case names.
class CaseJudge {
 public:
  // Runs the baseline backend, if the method needs it. The arguments must outlive this.
  CaseJudge(const Case& test, const Call& call, const RunOptions& options);

  Verdict verdict_on(const Tensor& output) const;
  // With a failure's diagnosis, or whether a pass is weak. `poison` is what the output held, if
  // the kernel wrote into it itself.
  void record(const Verdict& verdict, const Tensor& output, std::optional<std::byte> poison,
              pb::CaseResult& result) const;

 private:
  const Case& test_;
  const Call& call_;
  const Contract& contract_;
  JudgeOptions options_;
};

}  // namespace optest
