#pragma once

#include <cstdint>
#include <vector>

#include "optest/accuracy/contract.h"
#include "optest/accuracy/limit.h"
#include "optest/base/names.h"
#include "optest/judge/verdict.h"
#include "optest/op/call.h"
#include "optest/op/reference.h"

namespace optest {

// Which threshold decides. docs/accuracy.md describes each.
enum class Method : uint8_t { kDynamic, kClassic, kDualL0, kDualL1, kDualL2, kStaticOnly };
inline constexpr Names<Method, 6> kMethodNames{
    "threshold method", {"dynamic", "classic", "dual:L0", "dual:L1", "dual:L2", "file"}};

constexpr bool needs_baseline(Method method) {
  return method != Method::kDynamic && method != Method::kStaticOnly;
}

enum class Criterion : uint8_t { kDiff1, kDiff2, kDiff3, kDiff3Absolute, kDiff4 };
inline constexpr Names<Criterion, 5> kCriterionNames{
    "criterion", {"diff1", "diff2", "diff3", "diff3_2", "diff4"}};

struct StaticThreshold {
  Criterion criterion;
  double value;
};

struct JudgeOptions {
  Method method = Method::kDynamic;
  // Held on top of the method's own.
  std::vector<StaticThreshold> thresholds;
  // The output of a plain implementation. Without one, the operator's own is run where needed.
  Tensor baseline;
  // Stored values that stand in for the reference's, which still gives the limits.
  Tensor golden;
};

// Computes the reference and judges `output` against it, in one threaded pass. The result does
// not depend on the number of threads. Throws Error if a tensor has the wrong shape or type.
Verdict judge(const Call& call, const Tensor& output, const Contract& contract,
              const JudgeOptions& options = {});

// The same for any reference. A method that needs a baseline must be handed one.
Verdict judge(const Reference& reference, const Tensor& output, const Limit& limit,
              const JudgeOptions& options = {});

// Whether the first input, copied through, would pass as well as `output` did with `verdict`.
bool copy_would_pass(const Call& call, const Tensor& output, const Contract& contract,
                     const Verdict& verdict);

}  // namespace optest
