#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "optest/diagnose/detectors.h"
#include "optest/judge/judge.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

// What was seen, for a rule's condition to read.
struct Seen {
  const Survey& survey;
  const Findings& findings;
};

struct DeviceRule {
  const char* clause;
  void (*declare)(Contract&);
  Symptom symptom;
  const char* summary;  // empty to keep the words of the finding that has this symptom
  // A wide rule admits other faults too, so the errors must also look like its own.
  bool (*condition)(const Seen&) = nullptr;
};

// The greatest error over the greatest result.
double relative_error(const Survey& survey) {
  double error = 0;
  double result = 0;
  for (const int64_t at : survey.wrong) {
    error = std::fmax(error, std::abs(survey.got[at] - survey.expected[at]));
    result = std::fmax(result, std::abs(survey.expected[at]));
  }
  return error / result;
}

bool is_as_coarse_as_tf32(const Seen& seen) { return relative_error(seen.survey) >= 0x1p-15; }

bool leans_toward_zero(const Seen& seen) {
  const Survey& survey = seen.survey;
  const auto smaller = [&](int64_t at) {
    return std::abs(survey.got[at]) < std::abs(survey.expected[at]);
  };
  return 4 * std::ranges::count_if(survey.wrong, smaller) >= 3 * std::ssize(survey.wrong);
}

bool looks_like_noise(const Seen& seen) { return has_symptom(seen.findings, Symptom::kPrecision); }

// In both lists, the narrower of two rules comes first.
std::vector<DeviceRule> conventions() {
  using enum Symptom;
  return {
      {"flush_subnormals: true", [](Contract& c) { c.flush_subnormals = true; }, kSubnormal,
       "subnormals are flushed to zero"},
      {"flush_float16: true", [](Contract& c) { c.flush_float16 = true; }, kSubnormal,
       "float16 subnormals are flushed to zero"},
      {"max_ignores_nan: true", [](Contract& c) { c.max_ignores_nan = true; }, kNan,
       "max and min pass over NaN"},
      {R"(ties: "last")", [](Contract& c) { c.ties = Ties::kLast; }, kTies,
       "the last of equal extremes wins a tie"},
      {R"(ties: "any")", [](Contract& c) { c.ties = Ties::kAny; }, kTies,
       "a later one of equal extremes wins a tie"},
  };
}

std::vector<DeviceRule> precisions() {
  using enum Symptom;
  return {
      {R"(accumulator: "truncating")",
       [](Contract& c) { c.accumulator = Accumulator::kTruncatingFloat32; }, kPrecision,
       "the errors lean toward zero, within what a float32 accumulator that truncates allows",
       leans_toward_zero},
      {"tf32x3: true", [](Contract& c) { c.tf32x3 = true; }, kPrecision,
       "the errors are within what three TF32 products for each float32 product allow"},
      {"tf32: true", [](Contract& c) { c.tf32 = true; }, kPrecision,
       "about 10 bits of precision: the inputs are rounded, as by TF32", is_as_coarse_as_tf32},
      {"fast_math: true", [](Contract& c) { c.fast_math = true; }, kPrecision,
       "the precision is that of fast maths"},
      {R"(accumulator: "float16")", [](Contract& c) { c.accumulator = Accumulator::kFloat16; },
       kPrecision, "", looks_like_noise},
      {R"(accumulator: "bfloat16")", [](Contract& c) { c.accumulator = Accumulator::kBFloat16; },
       kPrecision, "",
       [](const Seen& seen) {
         return seen.survey.call.signature.data_type() == DType::kBFloat16 &&
                looks_like_noise(seen);
       }},
  };
}

bool admits(const Survey& survey, const Contract& declared) {
  // The first test stops at the first miss. The second also has the checks of the whole output.
  return survey.expected_if_right_for(survey.call, declared) &&
         judge(survey.call, survey.output, declared).passed();
}

}  // namespace

std::string device_line(const Signature& signature, std::string_view clause) {
  return fmt::format(R"(device {{ op: "{}" dtype: "{}" {} reason: "..." }})", signature.op->name,
                     name_of(signature.data_type()), clause);
}

bool may_be_cut_to_tf32(const Survey& survey) {
  const Signature& signature = survey.call.signature;
  if (signature.op->traits.costly_reference || signature.data_type() != DType::kFloat32) {
    return false;
  }
  Contract declared = survey.contract;
  declared.tf32 = true;
  return admits(survey, declared);
}

MaybeFinding find_device_rule(const Survey& survey, const Findings& seen) {
  const Signature& signature = survey.call.signature;
  if (signature.op->traits.costly_reference || !is_float(signature.data_type())) return {};
  // An error that is the same everywhere is not a matter of precision, though a rule may admit it.
  if (has_symptom(seen, Symptom::kFactor) || has_symptom(seen, Symptom::kOffset)) return {};
  const bool by_convention = survey.grading.severity == Severity::kConvention;
  for (const DeviceRule& rule : by_convention ? conventions() : precisions()) {
    if (rule.condition != nullptr && !rule.condition({survey, seen})) continue;
    Contract declared = survey.contract;
    rule.declare(declared);
    if (!admits(survey, declared)) continue;
    Finding finding{rule.symptom, rule.summary, "under that rule, the whole output is right"};
    if (finding.summary.empty()) {
      finding = *std::ranges::find(seen, rule.symptom, &Finding::symptom);
    }
    finding.remedy = device_line(signature, rule.clause);
    return finding;
  }
  return {};
}

}  // namespace optest
