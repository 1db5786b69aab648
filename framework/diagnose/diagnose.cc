#include "optest/diagnose/diagnose.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <new>

#include "optest/diagnose/detectors.h"
#include "optest/judge/distribution.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

const Check* failed_check(const Verdict& verdict, Check::Kind kind) {
  const auto found = std::ranges::find_if(
      verdict.checks, [&](const Check& check) { return !check.passed && check.kind == kind; });
  return found == verdict.checks.end() ? nullptr : &*found;
}

Finding failed_statistics(const Check& check) {
  return {Symptom::kStatistics, "the numbers fail the test of " + check.metric, check.source};
}

MaybeFinding find_never_written(const Survey& survey, std::optional<std::byte> poison) {
  // An integer's poison is a number that a kernel may well compute.
  if (!poison || survey.wrong.size() < (is_float(survey.dtype) ? 1U : 4U)) return {};
  std::vector<std::byte> element(size_of(survey.dtype));
  const bool untouched = std::ranges::all_of(survey.some_wrong(4096), [&](int64_t at) {
    survey.output.read_bytes(survey.first + at, 1, element.data());
    return std::ranges::count(element, *poison) == std::ssize(element);
  });
  if (!untouched) return {};
  return Finding{Symptom::kNeverWritten,
                 "never written, or computed from memory that is not the input's",
                 fmt::format("all {} wrong outputs hold the poison's bits", survey.wrong.size())};
}

// The operator's own checks, such as a mutation of its formula that gives this output.
MaybeFinding find_own_cause(const Survey& survey) {
  const Operator& op = *survey.call.signature.op;
  if (!op.explain || survey.grading.severity == Severity::kConvention) return {};
  const std::vector<Explanation> explanations = op.explain(survey.call, survey.output);
  if (explanations.empty()) return {};
  const auto& [cause, summary, evidence] = explanations.front();
  const Symptom symptom = symptom_named(cause).value_or(Symptom::kFormula);
  const bool another_formula = symptom == Symptom::kFormula || symptom == Symptom::kLostTerm ||
                               symptom == Symptom::kIgnoredAttribute;
  return Finding{.symptom = symptom,
                 .summary = summary,
                 .evidence = evidence,
                 .proves_wrong = another_formula};
}

// Each of these accounts for the values wholly, so the first is enough.
MaybeFinding explain_values(const Survey& survey) {
  for (const auto detect :
       {find_rounding, find_own_cause, find_other_call, find_displacement, find_by_value}) {
    if (MaybeFinding finding = detect(survey)) return finding;
  }
  return {};
}

MaybeFinding locate_errors(const Survey& survey) {
  if (MaybeFinding finding = find_by_input(survey)) return finding;
  // Special values are planted in particular places, so there a place says nothing of its own.
  const SpecialInputs& specials = survey.grading.specials;
  if ((specials.nan || specials.infinity) && !survey.call.signature.op->traits.moves_data) {
    return {};
  }
  return find_by_place(survey);
}

// Nearly every number differs from the specified stream's, by far more than rounding.
bool is_another_stream(const Survey& survey) {
  const std::vector<int64_t> sample = survey.some_wrong(512);
  const auto far = [&](int64_t at) {
    return std::abs(survey.got[at] - survey.expected[at]) > 0.25;
  };
  return survey.grading.severity == Severity::kWrong && survey.wrong_share() > 0.9 &&
         (sample.size() < 32 || 4 * std::ranges::count_if(sample, far) > std::ssize(sample));
}

// For a random operator that is held to the specified stream. True if this settles it.
bool diagnose_stream(const Survey& survey, const Law& law, Diagnosis& diagnosis) {
  const Verdict verdict = judge_distribution(law, survey.output);
  if (const Check* check = failed_check(verdict, Check::Kind::kDistribution)) {
    diagnosis.severity = Severity::kWrong;
    diagnosis.findings = {failed_statistics(*check)};
    return true;
  }
  if (!verdict.passed() || !is_another_stream(survey)) return false;
  if (const MaybeFinding finding = find_displacement(survey)) return false;
  if (const MaybeFinding finding = find_by_value(survey)) return false;
  diagnosis.severity = Severity::kConvention;
  diagnosis.findings = {
      {Symptom::kOtherStream,
       "the numbers have the right distribution, but are not those of the specified stream",
       "they pass every statistical test",
       device_line(survey.call.signature, R"(random: "distribution")")}};
  return true;
}

void find_causes(const Survey& survey, const Verdict& verdict, const DiagnosisOptions& options,
                 Diagnosis& diagnosis) {
  const std::optional<Law>& law = survey.call.signature.op->law;
  if (law && diagnose_stream(survey, *law, diagnosis)) return;
  Findings& findings = diagnosis.findings;
  const auto add = [&](const MaybeFinding& finding) {
    if (finding) add_findings(findings, {*finding});
  };
  MaybeFinding of_values = find_never_written(survey, options.poison);
  if (!of_values) of_values = explain_values(survey);
  if (of_values && of_values->proves_wrong) diagnosis.severity = Severity::kWrong;
  if (!options.find_causes) return;
  add(of_values);

  const MaybeFinding where = locate_errors(survey);
  // Slight errors in regular integers, such as a count, fall into a regular pattern by themselves.
  const bool regular = has_symptom(findings, Symptom::kPrecision) && !is_float(survey.dtype);
  if (where && (!regular || where->symptom != Symptom::kOneCore)) add(where);
  if (const Check* bias = failed_check(verdict, Check::Kind::kBias); bias && findings.empty()) {
    add(Finding{Symptom::kRounding,
                bias->value < 0 ? "the errors lean toward zero" : "the errors lean away from zero",
                bias->source});
  }
  if (diagnosis.severity != Severity::kWrong) add(find_device_rule(survey, findings));
  if (!survey.is_whole()) {
    diagnosis.note = fmt::format("values were examined in elements {} to {} alone", survey.first,
                                 survey.first + survey.size() - 1);
  }
}

void diagnose_elements(const Call& call, const Tensor& output, const Contract& contract,
                       const Verdict& verdict, const DiagnosisOptions& options,
                       Diagnosis& diagnosis) {
  const Comparer comparer(call, output, contract, options.golden);
  const Grading grading = grade(comparer, call, output, contract);
  diagnosis.worst = grading.worst;
  diagnosis.severity = grading.severity;
  // Every element is within its limit, and a test of the whole has failed, such as that of bias.
  if (grading.count == 0) {
    diagnosis.severity = is_float(output.dtype()) ? Severity::kImprecise : Severity::kWrong;
  }
  // A cause may change these two severities, so it is looked for even if nobody wants to read it.
  const bool may_change = diagnosis.severity == Severity::kImprecise || call.signature.op->law;
  // Causes speak of the reference, from which a golden may differ.
  if ((!options.find_causes && !may_change) || options.golden.present()) return;
  if (grading.marks.empty()) {
    diagnosis.note = fmt::format("no cause is looked for in over {} elements", kMostMarks);
    return;
  }
  find_causes(Survey(comparer, call, output, contract, grading), verdict, options, diagnosis);
}

}  // namespace

Diagnosis diagnose(const Call& call, const Tensor& output, const Contract& whole_contract,
                   const Verdict& verdict, const DiagnosisOptions& options) {
  const Operator& op = *call.signature.op;
  const Contract contract = whole_contract.for_call(op.name, call.signature.data_type());
  Diagnosis diagnosis{.severity = Severity::kWrong};
  if (op.law && contract.random_by_distribution) {
    const auto failed = std::ranges::find(verdict.checks, false, &Check::passed);
    if (failed != verdict.checks.end()) diagnosis.findings = {failed_statistics(*failed)};
  } else {
    try {
      diagnose_elements(call, output, contract, verdict, options, diagnosis);
    } catch (const std::bad_alloc&) {
      diagnosis.note = "memory ran out while the failure was examined";
    } catch (const Error& error) {
      diagnosis.note = fmt::format("the failure could not be examined: {}", error.what());
    }
  }
  if (!options.find_causes) diagnosis.findings.clear();
  return diagnosis;
}

}  // namespace optest
