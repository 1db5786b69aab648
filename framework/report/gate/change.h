#pragma once

#include <cstdint>
#include <string>

#include "optest/base/names.h"

namespace optest {

// One way in which one case differs from its baseline.
struct GateChange {
  enum class Kind : uint8_t { kRegression, kInconclusive, kImprovement, kNewCase };
  enum class Subject : uint8_t { kStatus, kAccuracy, kCycles, kTime, kSeverity };

  Kind kind;
  Subject subject;
  std::string numbers;  // one line
  std::string case_name;
};

inline constexpr Names<GateChange::Kind, 4> kGateHeadings{
    "kind of change", {"Regressions", "Inconclusive", "Improvements", "New cases"}};
inline constexpr Names<GateChange::Subject, 5> kGateSubjects{
    "subject", {"status", "accuracy", "modelled cycles", "measured time", "severity"}};

}  // namespace optest
