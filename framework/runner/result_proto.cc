#include "optest/runner/result_proto.h"

#include <algorithm>
#include <array>

#include "optest/base/quoting.h"
#include "optest/report/record.h"

namespace optest {
namespace {

// Each in the order of the plain enum.
constexpr std::array kStatuses = {pb::PASSED, pb::FAILED, pb::SKIPPED, pb::INVALID};
constexpr std::array kFailures = {pb::FAILURE_UNSPECIFIED, pb::WRONG_OUTPUT, pb::STRAY_WRITE,
                                  pb::CHANGED_INPUT,       pb::NO_OUTPUT,    pb::HUNG,
                                  pb::NOT_REFUSED,         pb::CRASHED};
constexpr std::array kSeverities = {pb::SEVERITY_UNSPECIFIED, pb::CONVENTION, pb::IMPRECISE,
                                    pb::WRONG};

// `otherwise` stands for a value that a later release wrote.
template <class Plain, class Table>
Plain plain_value(const Table& table, typename Table::value_type value, Plain otherwise) {
  const auto found = std::ranges::find(table, value);
  return found == table.end() ? otherwise : static_cast<Plain>(found - table.begin());
}

Verdict verdict_of(const pb::Accuracy& accuracy) {
  Verdict verdict{.counts = {.judged = accuracy.judged(), .wrong = accuracy.wrong()}};
  if (const pb::Element& worst = accuracy.worst(); accuracy.has_worst()) {
    verdict.worst = {{worst.index().begin(), worst.index().end()},
                     worst.got(),
                     worst.expected(),
                     worst.limit(),
                     worst.got_text(),
                     worst.expected_text(),
                     worst.operands()};
  }
  return verdict;
}

}  // namespace

pb::Severity to_proto(Severity severity) { return kSeverities.at(static_cast<size_t>(severity)); }

void record_diagnosis(const Result& result, pb::CaseResult& entry) {
  entry.set_severity(to_proto(result.severity));
  entry.set_diagnosis_note(printable(result.diagnosis_note));
  entry.clear_diagnosis();
  for (const Finding& finding : result.findings) {
    pb::Finding& written = *entry.add_diagnosis();
    written.set_cause(std::string(name_of(finding.symptom)));
    written.set_summary(printable(finding.summary));
    written.set_evidence(printable(finding.evidence));
    written.set_remedy(printable(finding.remedy));
    written.set_by_experiment(finding.by_experiment);
  }
}

pb::CaseResult to_proto(const Case& test, const Result& result) {
  pb::CaseResult entry;
  entry.set_name(result.name);
  entry.set_source(printable(test.source()));
  for (const std::string& tag : test.tags) entry.add_tags(printable(tag));
  entry.set_calls(test.calls);
  entry.set_op(result.op);
  entry.set_dtype(result.dtype);
  entry.set_status(kStatuses.at(static_cast<size_t>(result.status)));
  entry.set_message(printable(result.message));
  for (const std::string& note : result.notes) entry.add_notes(printable(note));
  for (const std::string& check : result.checks) entry.add_checks(check);
  entry.set_failure(kFailures.at(static_cast<size_t>(result.failure)));
  entry.set_error_type(printable(result.error_type));
  record_diagnosis(result, entry);

  entry.set_output(printable(result.output));
  if (result.verdict) {
    record_verdict(*result.verdict, *entry.mutable_accuracy());
    entry.mutable_accuracy()->set_weak_to_copy(result.weak_to_copy);
  }
  for (const OutputResult& output : result.outputs) {
    pb::OutputResult& written = *entry.add_outputs();
    written.set_name(printable(output.name));
    written.set_dtype(output.dtype);
    written.set_passed(output.verdict.passed());
    written.set_severity(to_proto(output.severity));
    record_verdict(output.verdict, *written.mutable_accuracy());
  }
  if (result.signature) record_work(*result.signature, result.modelled, entry);
  if (result.device_seconds) entry.set_device_seconds(*result.device_seconds);
  return entry;
}

Result from_proto(const pb::CaseResult& entry) {
  Result result{.name = entry.name(),
                .op = entry.op(),
                .dtype = entry.dtype(),
                .replay = entry.replay(),
                .status = plain_value(kStatuses, entry.status(), Result::Status::kInvalid),
                .message = entry.message(),
                .notes = {entry.notes().begin(), entry.notes().end()},
                .failure = plain_value(kFailures, entry.failure(), Result::Failure::kNoOutput),
                .severity = plain_value(kSeverities, entry.severity(), Severity::kWrong),
                .error_type = entry.error_type(),
                .diagnosis_note = entry.diagnosis_note(),
                .output = entry.output()};
  // An older release recorded none.
  if (result.failed() && result.severity == Severity::kNone) result.severity = Severity::kWrong;
  for (const pb::Finding& finding : entry.diagnosis()) {
    if (const std::optional<Symptom> symptom = symptom_named(finding.cause())) {
      result.findings.push_back({*symptom, finding.summary(), finding.evidence(), finding.remedy(),
                                 finding.by_experiment()});
    }
  }
  if (entry.has_accuracy()) result.verdict = verdict_of(entry.accuracy());
  return result;
}

}  // namespace optest
