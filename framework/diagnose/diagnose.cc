#include "optest/diagnose/diagnose.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "optest/diagnose/detectors.h"
#include "optest/judge/distribution.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

// A survey holds up to 25 bytes for each output.
constexpr int64_t kMostSurveyed = int64_t{1} << 24;

bool all_wrong_are_poison(const Survey& survey, const Tensor& output, std::byte poison) {
  std::vector<std::byte> element(size_of(output.dtype()));
  return !survey.wrong.empty() && std::ranges::all_of(survey.some_wrong(4096), [&](int64_t at) {
    output.read_bytes(at, 1, element.data());
    return std::ranges::count(element, poison) == std::ssize(element);
  });
}

bool has_non_finite(const Call& call) {
  return !call.signature.op->traits.moves_data &&
         std::ranges::any_of(call.inputs, [](const Tensor& input) {
           return input.present() && is_float(input.dtype()) && input.size() <= kMostSurveyed &&
                  !std::ranges::all_of(input.to_doubles(),
                                       [](double x) { return std::isfinite(x); });
         });
}

}  // namespace

Findings diagnose(const Call& call, const Tensor& output, const Contract& contract,
                  std::optional<std::byte> poison) {
  if (output.size() > kMostSurveyed) return {};
  if (const std::optional<Law>& law = call.signature.op->law) {
    for (const Check& check : judge_distribution(*law, output).checks) {
      if (check.passed || (check.metric == "range" && !contract.random_by_distribution)) continue;
      return {{Symptom::kStatistics, "the numbers fail the test of " + check.metric, check.source}};
    }
    if (contract.random_by_distribution) return {};
  }
  const Survey survey(call, output, contract);
  Findings findings = find_by_input(survey);
  // In sorted or planted data, a place is also a kind of input, and the input says more.
  if (findings.empty() && !has_non_finite(call)) findings = find_by_place(survey);
  // An integer's poison is a number that a kernel may well compute.
  const bool telling_poison = poison && (is_float(output.dtype()) || survey.wrong.size() > 3);
  if (telling_poison && all_wrong_are_poison(survey, output, *poison)) {
    add_findings(
        findings,
        {{Symptom::kNeverWritten, "never written, or computed from memory that is not the input's",
          fmt::format("all {} wrong outputs hold the poison's bits", survey.wrong.size())}});
  } else {
    add_findings(findings, find_by_value(survey));
  }
  // Slight errors in regular data, such as a count, fall into a regular pattern by themselves.
  if (has_symptom(findings, Symptom::kPrecision) && !is_float(output.dtype())) {
    std::erase_if(findings, [](const Finding& one) { return one.symptom == Symptom::kOneCore; });
  }
  Findings rules = find_device_rules(survey, output, contract, findings);
  // A rule's own words are the more exact, where it has any.
  if (!rules.empty() && !rules.front().summary.empty()) std::swap(rules, findings);
  add_findings(findings, rules);
  return findings;
}

}  // namespace optest
