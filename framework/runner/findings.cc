#include "optest/runner/findings.h"

#include "optest/base/quoting.h"

namespace optest {

void record_findings(const Findings& findings, pb::CaseResult& result) {
  result.clear_diagnosis();
  for (const Finding& finding : findings) {
    pb::Finding& entry = *result.add_diagnosis();
    entry.set_cause(std::string(kSymptomNames[finding.symptom]));
    entry.set_summary(printable(finding.summary));
    entry.set_evidence(printable(finding.evidence));
    entry.set_remedy(finding.remedy);
  }
}

Findings findings_of(const pb::CaseResult& result) {
  Findings findings;
  for (const pb::Finding& entry : result.diagnosis()) {
    findings.push_back(
        {kSymptomNames.parse(entry.cause()), entry.summary(), entry.evidence(), entry.remedy()});
  }
  return findings;
}

}  // namespace optest
