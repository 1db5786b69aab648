#include <fmt/core.h>

#include <vector>

#include "optest/diagnose/detectors.h"
#include "optest/judge/judge.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

struct DeviceRule {
  const char* clause;
  void (*declare)(Contract&);
  Symptom symptom;
  const char* summary;
  // Its limit is so wide that other bugs fit too, so the errors must also look like rounding.
  bool wide = false;
};

// The narrower of two rules comes first.
std::vector<DeviceRule> device_rules() {
  using enum Symptom;
  return {
      {"flush_subnormals: true", [](Contract& c) { c.flush_subnormals = true; }, kSubnormal,
       "subnormals are flushed to zero"},
      {"flush_float16: true", [](Contract& c) { c.flush_float16 = true; }, kSubnormal,
       "float16 subnormals are flushed to zero"},
      {"max_ignores_nan: true", [](Contract& c) { c.max_ignores_nan = true; }, kNan,
       "max and min pass over NaN"},
      {"ties: \"last\"", [](Contract& c) { c.ties = Ties::kLast; }, kTies,
       "the last of equal extremes wins a tie"},
      {"ties: \"any\"", [](Contract& c) { c.ties = Ties::kAny; }, kTies,
       "a later one of equal extremes wins a tie"},
      {"random: \"distribution\"", [](Contract& c) { c.random_by_distribution = true; },
       kOtherStream,
       "the numbers have the right distribution, but are not those of the specified stream"},
      {"tf32: true", [](Contract& c) { c.tf32 = true; }, kPrecision,
       "about 10 bits of precision: the inputs are rounded, as by TF32"},
      {"fast_math: true", [](Contract& c) { c.fast_math = true; }, kPrecision,
       "the precision is that of fast maths"},
      {"accumulator: \"truncating\"",
       [](Contract& c) { c.accumulator = Accumulator::kTruncatingFloat32; }, kPrecision, "", true},
      {"accumulator: \"float16\"", [](Contract& c) { c.accumulator = Accumulator::kFloat16; },
       kPrecision, "", true},
  };
}

}  // namespace

Findings find_device_rules(const Call& call, const Tensor& output, const Contract& contract,
                           const Findings& seen) {
  const int64_t judged = judge(call, output, contract).counts.judged;
  for (const DeviceRule& rule : device_rules()) {
    if (rule.wide && !has_symptom(seen, rule.symptom)) continue;
    if (rule.symptom == Symptom::kOtherStream && output.size() < 1000) continue;
    Contract declared = contract;
    rule.declare(declared);
    const Verdict verdict = judge(call, output, declared);
    if (!verdict.passed() || 2 * verdict.counts.judged < judged) continue;
    return {{rule.symptom, rule.summary, "under that rule, the whole output is right",
             fmt::format("device {{ {} reason: \"...\" }}", rule.clause)}};
  }
  return {};
}

}  // namespace optest
