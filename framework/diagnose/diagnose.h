#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "optest/accuracy/contract.h"
#include "optest/diagnose/finding.h"
#include "optest/diagnose/severity.h"
#include "optest/judge/verdict.h"
#include "optest/op/call.h"

// Internal: what one failing output says about itself, without running the kernel again.

namespace optest {

struct DiagnosisOptions {
  std::optional<std::byte> poison;  // what the output held before, if the kernel wrote it itself
  Tensor golden;                    // stored values that it was judged against
  bool find_causes = true;          // the severity is the same either way
};

struct Diagnosis {
  Severity severity = Severity::kNone;
  std::optional<Element> worst;  // among the elements of that severity
  Findings findings;             // empty where no pattern is clear
  std::string note;              // why the search for causes was cut short, if it was
};

// `verdict` is the judge's on this output, which has failed. Memory use is bounded, and running out
// of it loses only the causes.
Diagnosis diagnose(const Call& call, const Tensor& output, const Contract& contract,
                   const Verdict& verdict, const DiagnosisOptions& options = {});

}  // namespace optest
