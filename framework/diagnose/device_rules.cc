#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "optest/diagnose/detectors.h"
#include "optest/judge/judge.h"
#include "optest/op/operator.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

struct DeviceRule {
  const char* clause;
  void (*declare)(Contract&);
  Symptom symptom;
  const char* summary;
  // Its limit is so wide that other bugs fit too, so the errors must also look like rounding.
  bool wide = false;
  // Of the greatest error over the greatest result. The rule admits less, but would not explain it.
  double least_error = 0;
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
       "the numbers have the right distribution, but are not those of the specified stream", false,
       0.25},
      {"tf32: true", [](Contract& c) { c.tf32 = true; }, kPrecision,
       "about 10 bits of precision: the inputs are rounded, as by TF32", false, 0x1p-15},
      {"fast_math: true", [](Contract& c) { c.fast_math = true; }, kPrecision,
       "the precision is that of fast maths"},
      {"accumulator: \"truncating\"",
       [](Contract& c) { c.accumulator = Accumulator::kTruncatingFloat32; }, kPrecision, "", true},
      {"accumulator: \"float16\"", [](Contract& c) { c.accumulator = Accumulator::kFloat16; },
       kPrecision, "", true},
  };
}

double relative_error(const Survey& survey) {
  double error = 0;
  double result = 0;
  for (const int64_t at : survey.wrong) {
    error = std::fmax(error, std::abs(survey.got[at] - survey.expected[at]));
    result = std::fmax(result, std::abs(survey.expected[at]));
  }
  return error / result;
}

// Each try costs a pass over the reference, so the hopeless ones are left out.
bool may_apply(Symptom symptom, const Survey& survey) {
  const Call& call = survey.call;
  if (symptom == Symptom::kOtherStream) return call.signature.op->law && survey.size() >= 1000;
  if (!is_float(call.signature.data_type())) return false;
  if (symptom == Symptom::kTies) return !is_float(survey.dtype);
  if (symptom == Symptom::kNan) {
    return !is_float(survey.dtype) || std::ranges::all_of(survey.wrong, [&](int64_t at) {
      return std::isnan(survey.expected[at]);
    });
  }
  if (symptom == Symptom::kSubnormal) {
    return !is_float(survey.dtype) || !std::ranges::all_of(survey.wrong, [&](int64_t at) {
      return is_subnormal(survey.dtype, survey.got[at]);
    });
  }
  return std::ranges::all_of(survey.wrong, [&](int64_t at) { return !std::isnan(survey.got[at]); });
}

}  // namespace

Findings find_device_rules(const Survey& survey, const Tensor& output, const Contract& contract,
                           const Findings& seen) {
  const Call& call = survey.call;
  for (const DeviceRule& rule : device_rules()) {
    if (rule.wide && !has_symptom(seen, rule.symptom)) continue;
    if (!may_apply(rule.symptom, survey) || relative_error(survey) < rule.least_error) continue;
    Contract declared = contract;
    rule.declare(declared);
    if (rule.symptom == Symptom::kSubnormal &&
        declared.flushes(call.signature.data_type()) ==
            contract.flushes(call.signature.data_type()) &&
        declared.flushes(survey.dtype) == contract.flushes(survey.dtype)) {
      continue;
    }
    const Verdict verdict = judge(call, output, declared);
    if (!verdict.passed() || 2 * verdict.counts.judged < survey.judged) continue;
    return {{rule.symptom, rule.summary, "under that rule, the whole output is right",
             fmt::format("device {{ {} reason: \"...\" }}", rule.clause)}};
  }
  return {};
}

}  // namespace optest
