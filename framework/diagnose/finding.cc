#include "optest/diagnose/finding.h"

#include <algorithm>

namespace optest {

void add_findings(Findings& findings, const Findings& more) {
  for (const Finding& finding : more) {
    const auto same = std::ranges::find(findings, finding.symptom, &Finding::symptom);
    if (same == findings.end()) {
      findings.push_back(finding);
    } else if (same->remedy.empty()) {
      same->remedy = finding.remedy;
    }
  }
  std::ranges::sort(findings, {}, &Finding::symptom);
}

bool has_symptom(const Findings& findings, Symptom symptom) {
  return std::ranges::count(findings, symptom, &Finding::symptom) > 0;
}

}  // namespace optest
